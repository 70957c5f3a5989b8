#include "daemon/symbols/line-finder.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "daemon/symbols/line-lookup.h"

/* A batch is due at the first, and takes no more past the second. */
#define LARGE_BATCH_BYTES (256 * KIB)
#define MAX_BATCH_BYTES (2 * MIB)
/* Each lookup reads its file anew. So after one, the file rests until it has used no more than this share of
 * MaxCPU. Lookups that are waited for may run so far ahead of that. */
#define FILE_CPU_SHARE 0.25
#define MAX_LEAD_NS (600 * NS_PER_SEC)
/* Readers and closing chunks ask for what they need. So a file that can't get away also pauses, for so many
 * times what its last lookup took. */
#define PAUSE_FACTOR 2000
#define MAX_PAUSE_NS (60 * NS_PER_SEC)
/* With less, a lookup would be cut short. */
#define MIN_SPARE_CPU_NS (200 * NS_PER_MS)
/* One runs at a time, but a slow one is passed. Those of one file system and owner may hang together. */
#define SLOW_NS (500 * NS_PER_MS)
#define MAX_JOBS 8
#define MAX_JOBS_IN_LANE 2
/* The pause after a failure doubles from the one to the other. */
#define MIN_RETRY_PAUSE_NS (30 * NS_PER_SEC)
#define MAX_RETRY_PAUSE_NS (3600 * NS_PER_SEC)
#define WARNING_INTERVAL_NS (3600 * NS_PER_SEC)
/* Of the budget for binaries, for all answers. */
#define TABLES_PART 8

typedef struct LineJob LineJob;

/* One file, as one root sees it. */
typedef struct LineSource {
        uint64_t key;
        KnownLines known;
        IdMap coming;     /* the set of addresses in the batch and in the job */
        LineBatch batch;  /* the next */
        MappedFile *file; /* while there is one */
        uint32_t tid;
        bool is_hurried;
        LineJob *job;
        int64_t rested_ns, paused_ns, retry_ns, retry_pause_ns;
        uint64_t last_use;
        size_t charged_bytes;
} LineSource;

struct LineJob {
        Job job;
        LineFinder *finder;
        LineSource *source;
        MappedFile *file;
        uint64_t lane;
        int64_t began_ns;
        bool is_hurried;
        LineLookup lookup;
        int result;
        Error error;
};

struct LineFinder {
        Workers *workers;
        LineLimits limits;
        double budget_cpus;
        IdMap sources;
        LineJob *jobs[MAX_JOBS];
        size_t job_count, charged_bytes;
        uint64_t version, uses;
        int64_t quiet_until_ns;
};

int line_finder_new(Workers *workers, MemoryBudget *budget, LineFinder **ret) {
        LineFinder *finder = calloc(1, sizeof *finder);
        if (!finder)
                return -ENOMEM;

        finder->workers = workers;
        finder->limits.budget = budget;
        *ret = finder;
        return 0;
}

static void charge(LineFinder *finder, LineSource *source, size_t bytes) {
        size_t more_bytes = bytes - TAKE_GENERIC(source->charged_bytes, bytes);

        finder->charged_bytes += more_bytes;
        memory_budget_charge(finder->limits.budget, MEMORY_BINARIES, (ssize_t) more_bytes);
}

static void charge_anew(LineFinder *finder, LineSource *source) {
        charge(finder, source,
               sizeof *source + known_lines_memory_bytes(&source->known) + source->batch.queries.capacity +
                       source->batch.addresses.capacity * sizeof(uint64_t) +
                       source->coming.capacity * sizeof(IdMapEntry));
}

static void settle(LineFinder *finder, LineSource *source, LineBatch *batch) {
        ARRAY_FOREACH(address, &batch->addresses)
                (void) id_map_remove(&source->coming, *address);
        if (source->coming.count == 0)
                id_map_deinit(&source->coming);
        line_batch_deinit(batch);
        charge_anew(finder, source);
        finder->version++;
}

static void give_up(LineFinder *finder, LineSource *source) {
        settle(finder, source, &source->batch);
        mapped_file_unref(TAKE_PTR(source->file));
        source->is_hurried = false;
}

static void source_free(LineFinder *finder, LineSource *source) {
        give_up(finder, source);
        charge(finder, source, 0);
        known_lines_deinit(&source->known);
        free(source);
}

void line_finder_stop(LineFinder *finder) {
        if (finder)
                finder->limits.is_stopping = true;
}

void line_finder_free(LineFinder *finder) {
        if (!finder || finder->job_count > 0) /* a worker that outlasted the shutdown still has the limits */
                return;
        ID_MAP_FOREACH(entry, &finder->sources)
                source_free(finder, entry->pointer);
        id_map_deinit(&finder->sources);
        free(finder);
}

LinesState line_finder_get(LineFinder *finder, uint64_t key, uint64_t address, LineChain *ret) {
        LineSource *source = id_map_get(&finder->sources, key);
        if (!source)
                return LINES_UNKNOWN;

        source->last_use = ++finder->uses;
        if (known_lines_get(&source->known, address, ret))
                return LINES_KNOWN;
        return id_map_get_number(&source->coming, address) ? LINES_COMING : LINES_UNKNOWN;
}

static size_t max_table_bytes(const LineFinder *finder) {
        return memory_budget_limit(finder->limits.budget, MEMORY_BINARIES) / TABLES_PART;
}

static LineSource *provide_source(LineFinder *finder, uint64_t key) {
        LineSource *known = id_map_get(&finder->sources, key);
        if (known)
                return known;

        _cleanup_free_ LineSource *source = calloc(1, sizeof *source);
        if (!source || id_map_put(&finder->sources, key, source) < 0)
                return NULL;
        source->key = key;
        return TAKE_PTR(source);
}

bool line_finder_ask(LineFinder *finder, MappedFile *file, uint32_t tid, uint64_t address,
                     const char *symbol) {
        LineSource *source = provide_source(finder, mapped_file_lines_key(file));
        if (!source || source->batch.queries.size >= MAX_BATCH_BYTES ||
            finder->charged_bytes > 2 * max_table_bytes(finder) ||
            source->retry_ns > clock_now_ns(CLOCK_MONOTONIC))
                return false;

        MappedFile *earlier = TAKE_GENERIC(source->file, mapped_file_ref(file));
        mapped_file_unref(earlier);
        source->tid = tid;
        if (line_batch_add(&source->batch, address, symbol) < 0 ||
            id_map_put_number(&source->coming, address, true) < 0) {
                give_up(finder, source);
                return false;
        }
        charge_anew(finder, source);
        return true;
}

uint64_t line_finder_version(const LineFinder *finder) {
        return finder->version;
}

static bool can_afford(const LineFinder *finder, const LineSource *source, int64_t now_ns) {
        const LineLimits *limits = &finder->limits;

        return !limits->is_stopping && limits->max_cpu_ns - limits->cpu_ns >= MIN_SPARE_CPU_NS &&
               source->rested_ns <= now_ns + MAX_LEAD_NS;
}

/* Whether the jobs that began before that time keep the source from getting one. */
static bool is_blocked(const LineFinder *finder, const LineSource *source, int64_t before_ns) {
        uint64_t lane = mapped_file_lane(source->file);
        size_t count = 0, count_in_lane = 0;

        FOREACH_ARRAY(job, finder->jobs, finder->job_count) {
                if ((*job)->began_ns >= before_ns)
                        continue;
                if ((*job)->source == source)
                        return true;
                count++;
                count_in_lane += (*job)->lane == lane;
        }
        return count == MAX_JOBS || count_in_lane == MAX_JOBS_IN_LANE;
}

static void run_job(Job *base) {
        LineJob *job = (LineJob *) base;

        job->result = line_lookup_run(&job->lookup, &job->error);
        file_loan_deinit(&job->lookup.file);
}

static void keep_answers(LineSource *source, const LineJob *job) {
        LineChain chain;

        ARRAY_FOREACH(address, &job->lookup.batch.addresses)
                if (known_lines_get(&job->lookup.found, *address, &chain) || job->result >= 0)
                        (void) known_lines_put(&source->known, *address, &chain);
}

static void plan_retry(LineFinder *finder, LineSource *source, LineJob *job, int64_t now_ns) {
        if (source->retry_pause_ns == 0 && !finder->limits.is_stopping)
                log_warning(
                        "not all source lines and inlined functions of %s are found: %s. An export can add "
                        "them with --symbols.",
                        job->lookup.file.path, error_text(&job->error, job->result));
        source->retry_pause_ns = MIN(MAX(2 * source->retry_pause_ns, MIN_RETRY_PAUSE_NS), MAX_RETRY_PAUSE_NS);
        source->retry_ns = now_ns + source->retry_pause_ns;
        give_up(finder, source);
}

static void start_due(LineFinder *finder);

static void finish_job(Job *base) {
        LineJob *job = (LineJob *) base;
        LineFinder *finder = job->finder;
        LineSource *source = job->source;
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        for (size_t i = 0; i < finder->job_count; i++)
                if (finder->jobs[i] == job)
                        finder->jobs[i] = finder->jobs[--finder->job_count];
        source->job = NULL;
        source->rested_ns = MAX(source->rested_ns, now_ns) +
                            (int64_t) ((double) job->lookup.cpu_ns / (FILE_CPU_SHARE * finder->budget_cpus));
        source->paused_ns = now_ns + MIN(job->lookup.cpu_ns * PAUSE_FACTOR, MAX_PAUSE_NS);
        keep_answers(source, job);
        settle(finder, source, &job->lookup.batch);
        if (job->result < 0)
                plan_retry(finder, source, job, now_ns);
        else
                source->retry_pause_ns = 0;

        file_loan_deinit(&job->lookup.file);
        known_lines_deinit(&job->lookup.found);
        mapped_file_unref(job->file);
        free(job);
        start_due(finder);
}

static void start_job(LineFinder *finder, LineSource *source, int64_t now_ns) {
        _cleanup_free_ LineJob *job = malloc(sizeof *job);
        FileLoan loan;

        if (!job || mapped_file_lend(source->file, source->tid, &loan) < 0) {
                give_up(finder, source);
                return;
        }
        *job = (LineJob){ .job = { .run = run_job, .finish = finish_job },
                          .finder = finder,
                          .source = source,
                          .lane = mapped_file_lane(source->file),
                          .began_ns = now_ns,
                          .is_hurried = TAKE_GENERIC(source->is_hurried, false),
                          .lookup = { .limits = &finder->limits,
                                      .file = loan,
                                      .max_found_bytes = max_table_bytes(finder) },
                          .result = -ECANCELED };
        job->lookup.batch = TAKE_STRUCT(source->batch);
        job->file = TAKE_PTR(source->file);
        source->job = finder->jobs[finder->job_count++] = job;
        workers_submit(finder->workers, &TAKE_PTR(job)->job);
}

/* A file that no process maps any more is not held for long: it may be deleted, or keep a container's mounts.
 */
static bool is_due(const LineSource *source, int64_t now_ns) {
        bool is_paused = source->paused_ns > now_ns && mapped_file_is_held(source->file);

        return source->is_hurried || (source->rested_ns <= now_ns && !is_paused) ||
               mapped_file_is_orphan(source->file) || source->batch.queries.size >= LARGE_BATCH_BYTES;
}

static bool has_quick_job(const LineFinder *finder, int64_t now_ns) {
        FOREACH_ARRAY(job, finder->jobs, finder->job_count)
                if (now_ns - (*job)->began_ns < SLOW_NS)
                        return true;
        return false;
}

/* Of those that are waited for, or else of all, the one that has cost least of late goes first. */
static void start_due(LineFinder *finder) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        while (!has_quick_job(finder, now_ns)) {
                LineSource *first = NULL;
                ID_MAP_FOREACH(entry, &finder->sources) {
                        LineSource *source = entry->pointer;
                        if (source->file && is_due(source, now_ns) && can_afford(finder, source, now_ns) &&
                            !is_blocked(finder, source, INT64_MAX) &&
                            (!first || (CMP(first->is_hurried, source->is_hurried)
                                                ?: CMP(source->rested_ns, first->rested_ns)) < 0))
                                first = source;
                }
                if (!first)
                        return;
                start_job(finder, first, now_ns);
        }
}

/* Returns false if there is nothing more to drop. */
static bool drop_least_recently_used(LineFinder *finder) {
        LineSource *oldest = NULL;

        ID_MAP_FOREACH(entry, &finder->sources) {
                LineSource *source = entry->pointer;
                bool is_busy = source->file || source->job;
                if ((!is_busy || source->known.chains.count > 0) &&
                    (!oldest || source->last_use < oldest->last_use))
                        oldest = source;
        }
        if (!oldest)
                return false;
        if (oldest->file || oldest->job) {
                known_lines_deinit(&oldest->known);
                charge_anew(finder, oldest);
        } else
                source_free(finder, id_map_remove(&finder->sources, oldest->key));
        return true;
}

static void warn_of_budget(LineFinder *finder, int64_t now_ns) {
        if (now_ns < finder->quiet_until_ns)
                return;
        finder->quiet_until_ns = now_ns + WARNING_INTERVAL_NS;
        log_warning("to keep within MaxCPU, some source lines and inlined functions are not looked up. An "
                    "export can add them with --symbols.");
}

void line_finder_tend(LineFinder *finder) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        ID_MAP_FOREACH(entry, &finder->sources) {
                LineSource *source = entry->pointer;
                if (source->file && !can_afford(finder, source, now_ns))
                        warn_of_budget(finder, now_ns);
                if (source->file && mapped_file_is_orphan(source->file) &&
                    (!can_afford(finder, source, now_ns) ||
                     is_blocked(finder, source, now_ns - MIN_RETRY_PAUSE_NS)))
                        give_up(finder, source);
        }
        while (finder->charged_bytes > max_table_bytes(finder) && drop_least_recently_used(finder))
                ;
        start_due(finder);
}

void line_finder_give_up(LineFinder *finder) {
        ID_MAP_FOREACH(entry, &finder->sources)
                give_up(finder, entry->pointer);
}

void line_finder_hurry(LineFinder *finder) {
        ID_MAP_FOREACH(entry, &finder->sources) {
                LineSource *source = entry->pointer;
                source->is_hurried = source->file;
        }
        FOREACH_ARRAY(job, finder->jobs, finder->job_count)
                (*job)->is_hurried = true;
        start_due(finder);
}

bool line_finder_is_hurrying(LineFinder *finder, int64_t too_old_ns) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        start_due(finder);
        ID_MAP_FOREACH(entry, &finder->sources) {
                const LineSource *source = entry->pointer;
                if ((source->job && source->job->is_hurried && source->job->began_ns >= too_old_ns) ||
                    (source->is_hurried && can_afford(finder, source, now_ns) &&
                     !is_blocked(finder, source, too_old_ns)))
                        return true;
        }
        return false;
}

void line_finder_allow(LineFinder *finder, int64_t max_cpu_ns, double budget_cpus) {
        finder->limits.max_cpu_ns = max_cpu_ns;
        finder->budget_cpus = budget_cpus;
}

int64_t line_finder_cpu_ns(const LineFinder *finder) {
        return finder->limits.cpu_ns;
}

size_t line_finder_resident_bytes(const LineFinder *finder) {
        return finder->limits.resident_bytes;
}

#include "convert/read/perf-events.h"

#include <inttypes.h>

#include "common/base/id-map.h"
#include "common/base/time-format.h"
#include "convert/read/perf-syntax.h"
#include "convert/read/text-scan.h"

/* About 5 MB. A kind that first shows after so many samples of another is not waited for. */
#define MAX_QUEUED_EVENTS 100000
#define MAX_LISTED_KINDS 12
#define MAX_LISTED_NAME_BYTES 80
/* perfcollect's, for text in which no two samples tell the period. */
#define DEFAULT_PERIOD_NS NS_PER_MS

enum {
        RANK_CYCLES = 1,
        RANK_TASK_CLOCK,
        RANK_BASE_NAME,
        RANK_BEST,
};

void perf_events_deinit(PerfEvents *events) {
        interner_deinit(&events->names);
        ARRAY_DEINIT(&events->kinds);
        ARRAY_DEINIT(&events->queue);
}

static int rank_as_cpu_time(Bytes name) {
        Bytes base = perf_event_base(name);
        if (name.size == 0 || bytes_equal_text(base, "cpu-clock"))
                return RANK_BEST;
        if (bytes_equal_text(base, "task-clock"))
                return RANK_TASK_CLOCK;
        return bytes_equal_text(base, "cycles") || bytes_equal_text(base, "cpu-cycles") ? RANK_CYCLES : 0;
}

bool perf_event_is_cpu_time(Bytes name) {
        return name.size > 0 && rank_as_cpu_time(name) > 0;
}

int perf_events_put_kind(PerfEvents *events, Bytes name, uint32_t *ret_kind) {
        *ret_kind = events->latest;
        if (events->kinds.count > 0 && scan_equals(name, interner_get(&events->names, events->latest)))
                return 0;
        int r = interner_put(&events->names, name.data, name.size, &events->latest);
        *ret_kind = events->latest;
        if (r <= 0)
                return r;

        const ReadOptions *options = events->context->options;
        Bytes base = perf_event_base(name);
        int rank = rank_as_cpu_time(name);
        PerfKind kind = { .rank = rank,
                          .is_cpu = rank > 0,
                          .is_clock = rank > RANK_CYCLES && name.size > 0,
                          .is_switch = bytes_equal_text(base, "sched:sched_switch"),
                          .is_tracepoint = scan_contains(base, ":") };
        if (options->event_name)
                kind.rank = bytes_equal_text(name, options->event_name)   ? RANK_BEST
                            : bytes_equal_text(base, options->event_name) ? RANK_BASE_NAME
                                                                          : 0;
        /* Counts can't be added to blocked time. */
        if (options->blocked && !kind.is_cpu)
                kind.rank = 0;
        return ARRAY_APPEND(&events->kinds, kind);
}

bool perf_events_wants(const PerfEvents *events, uint32_t kind) {
        int best_rank = events->best > 0 ? events->kinds.items[events->best - 1].rank : 0;
        return kind + 1 == events->best || (!events->settled && events->kinds.items[kind].rank > best_rank);
}

static int compare_gaps(const void *a, const void *b) {
        return CMP(*(const uint64_t *) a, *(const uint64_t *) b);
}

/* The middle of the eighth of these sorted gaps that lie closest together. */
static uint64_t commonest_gap(const uint64_t *gaps, size_t count) {
        size_t reach = count / 8 + (count > 1), best = 0;

        for (size_t i = 1; i + reach < count; i++)
                if (gaps[i + reach] - gaps[i] < gaps[best + reach] - gaps[best])
                        best = i;
        return gaps[best + reach / 2];
}

/* A thread that keeps running is sampled once a period, and any other gap is longer. On a busy host most are,
 * by a little, so a median would be too. It is 0 if there are no gaps. */
static int estimate_period(const PerfEvents *events, uint64_t *ret_ns) {
        _cleanup_(id_map_deinit) IdMap latest = { 0 };
        _cleanup_free_ uint64_t *gaps = calloc(events->queue.count + 1, sizeof *gaps);
        size_t count = 0, near = 0;
        if (!gaps)
                return -ENOMEM;

        ARRAY_FOREACH(queued, &events->queue) {
                if (queued->kind != events->best)
                        continue;
                uint64_t key = (uint64_t) queued->event.sample.thread << 32 | queued->event.sample.cpu,
                         before = id_map_get_number(&latest, key), now = (uint64_t) queued->event.time_ns + 1;
                if (before > 0 && now > before)
                        gaps[count++] = now - before;
                if (id_map_put_number(&latest, key, now) < 0)
                        return -ENOMEM;
        }
        qsort(gaps, count, sizeof *gaps, compare_gaps);
        while (near < count && gaps[near] <= gaps[count / 10] + gaps[count / 10] / 2)
                near++;
        *ret_ns = commonest_gap(gaps, near);
        return 0;
}

/* Why the best kind's weights must be estimated, or NULL. */
static const char *reason_to_estimate(const PerfEvents *events) {
        const PerfKind *kind = &events->kinds.items[events->best - 1];

        if (interner_get(&events->names, events->best - 1).size == 0)
                return "names no event (perf script -F +event)";
        if (kind->is_cpu && kind->period == 0)
                return "has no period column (perf script -F +period)";
        if (!kind->is_clock && events->context->options->blocked)
                return "counts cycles, which can't be added to blocked time";
        return NULL;
}

static int settle(PerfEvents *events) {
        ReadContext *context = events->context;
        const PerfKind *kind = &events->kinds.items[events->best - 1];
        const char *reason = reason_to_estimate(events);

        events->settled = true;
        if (reason) {
                uint64_t period_ns;
                if (estimate_period(events, &period_ns) < 0)
                        return -ENOMEM;
                events->estimate_ns = period_ns > 0 ? period_ns : DEFAULT_PERIOD_NS;
                warnings_add(&context->warnings, "%s, so each sample is taken as %s of CPU time, %s", reason,
                             format_span((int64_t) events->estimate_ns).text,
                             period_ns > 0 ? "an estimate from the samples' spacing" : "which is a guess");
                return 0;
        }
        if (kind->is_clock)
                return 0;

        Bytes unit = perf_event_base(interner_get(&events->names, events->best - 1));
        if (kind->is_cpu)
                unit = bytes_of_text("cycles");
        else if (kind->period == 0 && !scan_contains(unit, ":")) /* a tracepoint is recorded every time */
                unit = bytes_of_text("samples");
        return catalog_put_text(context->catalog, unit, &context->weight_unit);
}

static int enqueue(PerfEvents *events, const Event *event, uint32_t kind) {
        if (ARRAY_APPEND(&events->queue, (QueuedEvent){ *event, kind }) < 0)
                return -ENOMEM;
        if (events->settled || events->best == 0)
                return 0;

        bool certain = events->kinds.items[events->best - 1].rank == RANK_BEST && !reason_to_estimate(events);
        return certain || events->queue.count >= MAX_QUEUED_EVENTS ? settle(events) : 0;
}

int perf_events_add_sample(PerfEvents *events, uint32_t kind, const Event *event) {
        events->best = kind + 1;
        return enqueue(events, event, kind + 1);
}

int perf_events_add_other(PerfEvents *events, const Event *event) {
        return enqueue(events, event, 0);
}

bool perf_events_take(PerfEvents *events, Event *ret) {
        if (events->best > 0 && !events->settled)
                return false;

        while (events->first_queued < events->queue.count) {
                const QueuedEvent *queued = &events->queue.items[events->first_queued++];
                if (queued->kind != 0 && queued->kind != events->best)
                        continue;
                *ret = queued->event;
                if (queued->kind != 0 && events->estimate_ns > 0)
                        ret->sample.period_ns = events->estimate_ns;
                return true;
        }
        events->first_queued = events->queue.count = 0;
        return false;
}

static const char *list_unused_kinds(const PerfEvents *events, Buffer *text) {
        size_t count = 0;

        for (uint32_t id = 0; id < events->kinds.count; id++) {
                const PerfKind *kind = &events->kinds.items[id];
                const char *name = interner_get_text(&events->names, id);
                if (id + 1 == events->best || kind->records == 0 ||
                    (kind->is_switch && events->context->options->blocked) || ++count > MAX_LISTED_KINDS)
                        continue;
                buffer_printf(text, "%s%.*s (%" PRIu64 ")", count > 1 ? ", " : "", MAX_LISTED_NAME_BYTES,
                              *name ? name : "records with no event's name", kind->records);
        }
        if (count > MAX_LISTED_KINDS)
                buffer_printf(text, " and %zu more", count - MAX_LISTED_KINDS);
        return buffer_text(text);
}

int perf_events_end(PerfEvents *events, bool excused, Error *error) {
        _cleanup_(buffer_deinit) Buffer text = { 0 };
        const ReadOptions *options = events->context->options;
        const char *unused = list_unused_kinds(events, &text), *wanted = options->event_name;

        if (!unused || (events->best > 0 && !events->settled && settle(events) < 0))
                return -ENOMEM;
        if (events->best > 0) {
                if (*unused && !wanted)
                        warnings_add(
                                &events->context->warnings,
                                "has several kinds of event, and only %.*s is used. --event picks one of "
                                "the others: %s",
                                MAX_LISTED_NAME_BYTES, interner_get_text(&events->names, events->best - 1),
                                unused);
                return 0;
        }

        if (wanted && options->blocked && !streq(wanted, "sched:sched_switch") &&
            !perf_event_is_cpu_time(bytes_of_text(wanted)))
                return error_set(
                        error, -EDOM,
                        "can't give blocked time for --event %.*s, which is no time. Leave out --event "
                        "or --time",
                        MAX_LISTED_NAME_BYTES, wanted);
        if (wanted && *unused && !(options->blocked && streq(wanted, "sched:sched_switch")))
                return error_set(error, -ENOMSG, "has no event called %.*s. Give --event one of these: %s",
                                 MAX_LISTED_NAME_BYTES, wanted, unused);
        if (excused)
                return 0;
        if (!*unused)
                return error_set(error, -ENOMSG, "is `perf script` text with no samples in it");
        return error_set(
                error, -ENOMSG,
                "is `perf script` text with no samples of CPU time. Give --event one of its events: %s",
                unused);
}

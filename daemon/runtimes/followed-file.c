#include "daemon/runtimes/followed-file.h"

#include "common/base/clock.h"

/* Samples wait this long for a file. Names that come later still reach the open chunk. */
#define PATIENCE_NS (750 * NS_PER_MS)
/* A perf map has no times, so a line dates from the last look before it. The file is looked at this often
 * while the process is being sampled. */
#define POLL_NS (100 * NS_PER_MS)
#define POLL_AFTER_SAMPLE_NS (1500 * NS_PER_MS)
/* Reading may start with a burst, and goes on at this rate however fast the process writes. */
#define BURST_BYTES ((int64_t) (2 * MAX_BACKLOG_BYTES))
#define BYTES_PER_MS ((int64_t) KIB)

static FollowedFile *file_of_job(Job *job) {
        return (FollowedFile *) ((char *) job - offsetof(FollowedFile, job));
}

static void run_locate(Job *job) {
        file_reading_locate(&file_of_job(job)->reading);
}

static void run_step(Job *job) {
        FollowedFile *file = file_of_job(job);
        file_reading_step(&file->reading, file->checked_ns);
}

static void finish(Job *job);

static void submit(FollowedFile *file, void (*run)(Job *job)) {
        file->job = (Job){ .run = run, .finish = finish, .lane = source_lane(&file->source) };
        file->busy = true;
        source_ref(&file->source);
        workers_submit(file->source.host->workers, &file->job);
}

static bool has_credit(FollowedFile *file, int64_t now_ns) {
        int64_t elapsed_ms = (now_ns - file->credit_ns) / NS_PER_MS;

        file->credit_ns += elapsed_ms * NS_PER_MS;
        file->credit_bytes = MIN(file->credit_bytes + elapsed_ms * BYTES_PER_MS, BURST_BYTES);
        return file->credit_bytes > 0;
}

static void check(FollowedFile *file) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (file->busy || file->source.detached)
                return;

        if (!file_reading_has_news(&file->reading)) {
                file->checked_ns = now_ns;
                file->deadline_ns = 0;
                return;
        }
        file->deadline_ns = file->deadline_ns ?: now_ns + PATIENCE_NS;
        if (has_credit(file, now_ns)) {
                file->job_ns = now_ns;
                submit(file, run_step);
        } else
                file->deadline_ns = now_ns;
}

/* All files are looked at in the same wake-up. */
static void poll_later(FollowedFile *file) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        if (!file->busy && file->reading.is_found && !file->reading.left_over &&
            !file->reading.format->has_times && now_ns - file->sampled_ns < POLL_AFTER_SAMPLE_NS)
                source_wake_at(&file->source, now_ns - now_ns % POLL_NS + POLL_NS);
}

static const char *advise(const FollowedFile *file) {
        const FileReading *reading = &file->reading;

        if (reading->problem)
                return reading->problem;
        if (!reading->is_found || reading->left_over)
                return file->advice_if_absent;
        if (reading->damaged)
                return "its jitdump is damaged; have the runtime write a perf map instead";
        if (reading->skipped)
                return "its perf map is so big that only the end was read";
        return "its perf map or jitdump does not list this code; if the runtime writes it on request, ask "
               "again";
}

static void take_names(FollowedFile *file) {
        _cleanup_(buffer_deinit) Buffer batch = TAKE_STRUCT(file->reading.batch);
        Cursor rest = cursor_make(batch.data, batch.failed ? 0 : batch.size, 0);
        Code code;
        Bytes name;

        if (file->reading.has_gap)
                code_map_clear(&file->source.names);
        while (code_unpack(&rest, &code, &name))
                code_map_add(&file->source.names, &code, name);
        file->credit_bytes -= (int64_t) file->reading.read_bytes;
}

static void finish(Job *job) {
        FollowedFile *file = file_of_job(job);

        file->busy = false;
        file->source.advice = advise(file);
        if (job->run == run_step)
                take_names(file);
        if (!file->reading.behind) {
                file->checked_ns = file->job_ns;
                file->deadline_ns = 0;
        } else if (file->sampled_ns != 0)
                check(file);
        poll_later(file);
        source_unref(&file->source);
}

void followed_file_open(RuntimeSource *source, const FileFormat *format, const char *path,
                        const char *advice_if_absent) {
        FollowedFile *file = (FollowedFile *) source;

        source->advice = file->advice_if_absent = advice_if_absent;
        file->credit_bytes = BURST_BYTES;
        file_reading_init(&file->reading, format, &source->target, path);
        submit(file, run_locate);
}

void followed_file_deinit(RuntimeSource *source) {
        FileReading *reading = &((FollowedFile *) source)->reading;

        errands_close(source->host->options.errands, TAKE_FD(reading->fd));
        file_reading_deinit(reading);
}

void followed_file_sampled(RuntimeSource *source, const CapturedRecord *sample) {
        FollowedFile *file = (FollowedFile *) source;
        bool was_idle = sample->time_ns - file->sampled_ns >= POLL_AFTER_SAMPLE_NS;

        file->sampled_ns = sample->time_ns;
        if (was_idle)
                check(file);
        if (source->wake_ns == 0)
                poll_later(file);
}

int64_t followed_file_prepare(RuntimeSource *source, int64_t time_ns) {
        FollowedFile *file = (FollowedFile *) source;
        if (file->checked_ns >= time_ns || file->sampled_ns == 0)
                return 0;

        check(file);
        if (file->busy && file->deadline_ns == 0)
                file->deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
        return file->deadline_ns;
}

void followed_file_dispatch(RuntimeSource *source) {
        FollowedFile *file = (FollowedFile *) source;

        check(file);
        poll_later(file);
}

#include "daemon/recorder/recording.h"

#include <poll.h>

#include "daemon/base/wall-clock.h"
#include "daemon/records/sieve.h"
#include "daemon/runtimes/dotnet-events.h"

/* A crash costs this much, and the time that samples wait for names. */
#define TICK_NS NS_PER_SEC
#define TICK_ACCURACY_NS (50 * NS_PER_MS)
/* While they do, each is stored soon after its wait runs out. */
#define HURRIED_TICK_NS (200 * NS_PER_MS)
#define STORING_NS (100 * NS_PER_MS)
/* While processes start all the time, their records are taken in batches this far apart. It is short beside
 * the life of any process that is likely to be sampled. */
#define SIDEBAND_BATCH_NS (4 * NS_PER_MS)
/* To save CPU time: most brief processes then begin and end in one batch. The rings hold three of these. */
#define LONG_SIDEBAND_BATCH_NS (32 * NS_PER_MS)
/* So many samples are unwound where they lie. Fewer are copied, to wait for more. */
#define WORTH_ADVANCING_BYTES (256 * KIB)
#define CLOCK_STEP_NS NS_PER_MS
/* A wait that times out is noticed this much later. */
#define WAIT_POLL_MS 50
/* For the runtimes to begin their sessions, and to end them. Only one that is stopped takes so long. */
#define SESSION_PATIENCE_NS NS_PER_SEC
/* A runtime's first events lead to its names, which must be fetched while it lives. */
#define LATE_BATCH_NS (100 * NS_PER_MS)
/* Each scan walks all cgroups, and a user can make them at will. */
#define MAX_CGROUP_SCANS 4
#define CGROUP_SCAN_INTERVAL_NS (200 * NS_PER_MS)
/* Some ten milliseconds of reading /proc. */
#define PROCESSES_MET_AT_ONCE ((size_t) 64)

struct Recording {
        const Services *services;
        void (*on_flushed)(void *userdata);
        void (*on_tick)(void *userdata);
        void *userdata;
        Capture *capture;
        Chunker *chunker;
        DotnetEvents *dotnet; /* or NULL */
        Runtimes *runtimes;
        Pipeline *pipeline;
        sd_event_source *tick, *clock_step, *samples, *sideband, *batch_timer, *lag_timer, *names, *cgroups;

        int64_t offset_ns;
        int64_t collected_ns; /* the pipeline has every record of the kernel's before this */
        int64_t complete_ns;  /* and those of the runtimes' streams before this */
        int64_t awaited_ns;   /* a reader waits for all before this */
        int64_t wanted_ns;    /* to be stored as soon as can be */
        int64_t stored_ns;
        int64_t read_ns; /* when the latest reader came; its open waits end just before */
        int64_t sampling_cpu_ns, turn_sampling_ns;
        uint64_t brief_processes;
        Shedding shedding;
        bool had_turn;
        bool is_batching;     /* side-band records wait for the timer */
        bool is_step_pending; /* the wall clock was stepped, and the chunk is still the old one */
};

DEFINE_CLEANUP(Recording *, recording_free)

void recording_free(Recording *recording) {
        if (!recording)
                return;

        sd_event_source_disable_unref(recording->tick);
        sd_event_source_disable_unref(recording->clock_step);
        sd_event_source_disable_unref(recording->samples);
        sd_event_source_disable_unref(recording->sideband);
        sd_event_source_disable_unref(recording->batch_timer);
        sd_event_source_disable_unref(recording->lag_timer);
        sd_event_source_disable_unref(recording->names);
        sd_event_source_disable_unref(recording->cgroups);
        capture_free(recording->capture);
        pipeline_free(recording->pipeline);
        chunker_free(recording->chunker);
        runtimes_free(recording->runtimes);
        dotnet_events_free(recording->dotnet);
        free(recording);
}

static void arm(sd_event_source *timer, int64_t delay_ns) {
        (void) sd_event_source_set_time(timer, clock_deadline_us(clock_now_ns(CLOCK_MONOTONIC) + delay_ns));
        (void) sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static bool has_streams(const Recording *recording) {
        return recording->dotnet && dotnet_events_have_streams(recording->dotnet);
}

static void admit(Recording *recording, int64_t until_ns) {
        _cleanup_(record_queue_deinit) RecordQueue late = { 0 };

        if (recording->dotnet)
                dotnet_events_drain(recording->dotnet, until_ns, &late);
        pipeline_admit(recording->pipeline, until_ns);
        pipeline_admit_late(recording->pipeline, &late);
}

static void sift(Recording *recording, const RecordSink *sink, DrainResult result, int64_t now_ns) {
        if (recording->shedding & SHED_ALL)
                sieve_drop_all(sink);
        else if (result.lost_sideband) {
                sieve_drop_doubtful_samples(sink);
                pipeline_forget_all(recording->pipeline);
        } else
                recording->brief_processes += sieve_drop_brief_processes(sink->queue, now_ns);
}

static void await_batch(Recording *recording) {
        recording->is_batching = true;
        (void) sd_event_source_set_enabled(recording->sideband, SD_EVENT_OFF);
        arm(recording->batch_timer,
            recording->shedding & SHED_PROMPTNESS ? LONG_SIDEBAND_BATCH_NS : SIDEBAND_BATCH_NS);
}

/* Samples stay in their ring until give_back(), so those that are stored by then are never copied. */
static void borrow(Recording *recording) {
        /* The time is taken first: whatever led to a record before it is in the rings by now, on any CPU. */
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        const RecordSink sink = pipeline_sink(recording->pipeline);
        DrainResult result = capture_drain(recording->capture, &sink);
        bool lags = has_streams(recording);

        if (lags)
                runtimes_dispatch(recording->runtimes);

        sift(recording, &sink, result, now_ns);

        /* A full ring keeps the oldest records, so the gap lies after these. */
        admit(recording, now_ns);
        if (result.lost_sideband)
                pipeline_forget_all(recording->pipeline);
        recording->collected_ns = now_ns;
        int64_t complete_ns = lags ? dotnet_events_complete_ns(recording->dotnet, now_ns) : now_ns;
        recording->complete_ns = MAX(recording->complete_ns, complete_ns);
        if (result.saw_sideband && !(recording->shedding & SHED_ALL))
                await_batch(recording);
}

static void give_back(Recording *recording) {
        pipeline_stop_borrowing(recording->pipeline);
        capture_take_back(recording->capture);
}

static void collect(Recording *recording) {
        borrow(recording);
        give_back(recording);
}

static void store_until(Recording *recording, int64_t time_ns) {
        chunker_flush(recording->chunker, time_ns);
        recording->stored_ns = MAX(recording->stored_ns, time_ns);
}

/* Waits and events cost the same at any rate. Charged to sampling, they would slow it down to nothing. */
static void charge_sampling(Recording *recording, int64_t cpu_ns) {
        AddedCounts added = chunker_take_added(recording->chunker);
        int64_t sampling_ns = added.all > 0 ? cpu_ns * (int64_t) added.cpu_samples / (int64_t) added.all : 0;

        recording->sampling_cpu_ns += sampling_ns;
        recording->turn_sampling_ns += sampling_ns;
}

/* Returns the time that the pipeline has reached. */
static int64_t advance_to(Recording *recording, int64_t until_ns) {
        if (until_ns <= recording->stored_ns)
                return recording->stored_ns;

        int64_t cpu_before_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
        int64_t reached_ns = pipeline_advance(recording->pipeline, until_ns);
        charge_sampling(recording, clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns);
        if (recording->stored_ns < recording->wanted_ns && reached_ns >= recording->wanted_ns) {
                store_until(recording, reached_ns);
                recording->on_flushed(recording->userdata);
        }
        return reached_ns;
}

static int64_t advance(Recording *recording) {
        return advance_to(recording, pipeline_is_crowded(recording->pipeline) ? recording->complete_ns
                                                                              : recording->wanted_ns);
}

static bool is_clock_step(const Recording *recording, int64_t offset_ns) {
        return llabs(offset_ns - recording->offset_ns) >= CLOCK_STEP_NS;
}

static void follow_clock_step(Recording *recording) {
        int64_t offset_ns = wall_clock_offset_ns();
        if (!is_clock_step(recording, offset_ns))
                return;

        /* The old chunk ends with what is stored. What is still on its way gets the new time. */
        int64_t old_end_ns = recording->stored_ns + recording->offset_ns + NS_PER_MS - 1;
        int64_t new_start_ns = recording->stored_ns + offset_ns;
        chunker_end(recording->chunker, old_end_ns - old_end_ns % NS_PER_MS);
        chunker_begin(recording->chunker, new_start_ns - new_start_ns % NS_PER_MS, offset_ns);
        recording->offset_ns = offset_ns;
}

static void store_what_is_wanted(Recording *recording) {
        /* What comes before a sample that has to wait is stored all the same. */
        int64_t reached_ns = advance(recording);
        if (reached_ns > recording->stored_ns) {
                store_until(recording, reached_ns);
                recording->on_flushed(recording->userdata);
        }
        if (recording->stored_ns >= recording->wanted_ns)
                follow_clock_step(recording);
        recording->is_step_pending = is_clock_step(recording, wall_clock_offset_ns());
}

/* A window never changes once it is stored, so the store lags behind the runtimes' streams. */
static void store_what_is_complete(Recording *recording, int64_t until_ns) {
        /* While samples from before a step of the clock wait, none from after it may join their chunk. */
        if (recording->is_step_pending)
                store_what_is_wanted(recording);
        if (recording->is_step_pending)
                return;

        recording->wanted_ns = MAX(recording->wanted_ns, MIN(recording->complete_ns, until_ns));
        if (recording->wanted_ns < recording->awaited_ns &&
            sd_event_source_get_enabled(recording->lag_timer, NULL) <= 0)
                arm(recording->lag_timer,
                    MIN(recording->awaited_ns - recording->complete_ns, DOTNET_STREAM_LAG_NS) + NS_PER_US);
        store_what_is_wanted(recording);
}

/* Unless a reader is waiting, it is cheaper to let the names come first than to stop and wait for them. */
static int64_t unhurried_ns(const Recording *recording) {
        int64_t lag_ns = runtimes_are_present(recording->runtimes) ? RUNTIME_NAMES_DELAY_NS : 0;
        return MIN(recording->complete_ns, MAX(recording->collected_ns - lag_ns, recording->awaited_ns));
}

static void flush(Recording *recording, bool for_reader) {
        capture_prepare_flush(recording->capture, for_reader);
        borrow(recording);
        if (for_reader)
                recording->awaited_ns = recording->collected_ns;
        store_what_is_complete(recording, unhurried_ns(recording));
        give_back(recording);
}

int64_t recording_flush(Recording *recording, bool with_open_waits) {
        if (with_open_waits)
                capture_list_open_waits(recording->capture);
        recording->read_ns = clock_now_ns(CLOCK_MONOTONIC);
        flush(recording, true);
        return recording->read_ns;
}

void recording_resume(Recording *recording) {
        recording->had_turn = true;
        advance(recording);
}

static int on_tick(sd_event_source *source, uint64_t usec, void *userdata) {
        Recording *recording = userdata;

        recording->had_turn = true;
        if (recording->shedding & SHED_ALL)
                runtimes_dispatch(recording->runtimes);
        flush(recording, false);
        recording->on_tick(recording->userdata);
        arm(source,
            (recording->stored_ns < recording->wanted_ns ? HURRIED_TICK_NS : TICK_NS) - TICK_ACCURACY_NS);
        return 0;
}

/* Until the chunk is changed, samples get the old time. */
static int on_clock_step(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Recording *recording = userdata;

        (void) wall_clock_await_step(fd);
        capture_list_open_waits(recording->capture);
        recording->awaited_ns = clock_now_ns(CLOCK_MONOTONIC);
        flush(recording, false);
        return 0;
}

static int on_lag_timer(sd_event_source *source, uint64_t usec, void *userdata) {
        Recording *recording = userdata;

        collect(recording);
        store_what_is_complete(recording, recording->awaited_ns);
        return 0;
}

static int on_records(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Recording *recording = userdata;

        recording->had_turn = true;
        borrow(recording);
        if (pipeline_borrowed_bytes(recording->pipeline) >= WORTH_ADVANCING_BYTES &&
            !recording->is_step_pending)
                advance_to(recording, MAX(unhurried_ns(recording), recording->wanted_ns));
        else
                advance(recording);
        give_back(recording);
        return 0;
}

static int on_batch_timer(sd_event_source *source, uint64_t usec, void *userdata) {
        Recording *recording = userdata;

        recording->is_batching = false;
        on_records(source, -1, 0, recording);
        if (recording->is_batching)
                return 0;

        /* Watching again uses up a pending wake-up, so another drain follows. */
        (void) sd_event_source_set_enabled(recording->sideband, SD_EVENT_ON);
        return on_records(source, -1, 0, recording);
}

static int on_names(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Recording *recording = userdata;

        recording->had_turn = true;
        runtimes_dispatch(recording->runtimes);
        if (recording->dotnet && dotnet_events_are_waiting(recording->dotnet) &&
            clock_now_ns(CLOCK_MONOTONIC) - recording->collected_ns > LATE_BATCH_NS)
                collect(recording);
        advance(recording);
        return 0;
}

static int on_cgroups(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Recording *recording = userdata;

        recording->had_turn = true;

        /* What is waiting goes first, as it is older than what /proc will show. */
        collect(recording);

        const PidList *found = capture_follow_cgroups(recording->capture);
        if (capture_take_arrivals(recording->capture))
                pipeline_forget_all(recording->pipeline);
        pipeline_meet(recording->pipeline, found, recording->collected_ns);
        return 0;
}

static int watch_cgroups(Recording *recording, sd_event *event) {
        int fd = capture_cgroups_fd(recording->capture);
        if (fd < 0)
                return 0;

        int r = sd_event_add_io(event, &recording->cgroups, fd, EPOLLIN, on_cgroups, recording);
        return r < 0 ? r
                     : sd_event_source_set_ratelimit(recording->cgroups, CGROUP_SCAN_INTERVAL_NS / NS_PER_US,
                                                     MAX_CGROUP_SCANS);
}

static int watch_clock(Recording *recording, sd_event *event) {
        _cleanup_close_ int fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
        int r = fd < 0 ? negative_errno() : wall_clock_await_step(fd);
        if (r < 0 ||
            (r = sd_event_add_io(event, &recording->clock_step, fd, EPOLLIN, on_clock_step, recording)) < 0 ||
            (r = sd_event_source_set_io_fd_own(recording->clock_step, true)) < 0)
                return r;
        TAKE_FD(fd);
        return 0;
}

static int watch(Recording *recording, sd_event *event) {
        int r = sd_event_add_time_relative(event, &recording->tick, CLOCK_MONOTONIC,
                                           (TICK_NS - TICK_ACCURACY_NS) / NS_PER_US,
                                           TICK_ACCURACY_NS / NS_PER_US, on_tick, recording);
        if (r < 0 || (r = watch_cgroups(recording, event)) < 0 || (r = watch_clock(recording, event)) < 0 ||
            (r = sd_event_add_io(event, &recording->names, runtimes_fd(recording->runtimes), EPOLLIN,
                                 on_names, recording)) < 0 ||
            (r = sd_event_add_time(event, &recording->batch_timer, CLOCK_MONOTONIC, 0, 1, on_batch_timer,
                                   recording)) < 0 ||
            (r = sd_event_add_time(event, &recording->lag_timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_lag_timer,
                                   recording)) < 0 ||
            (r = sd_event_source_set_enabled(recording->lag_timer, SD_EVENT_OFF)) < 0 ||
            (r = sd_event_add_io(event, &recording->sideband, capture_sideband_fd(recording->capture),
                                 EPOLLIN, on_records, recording)) < 0)
                return r;

        return sd_event_add_io(event, &recording->samples, capture_samples_fd(recording->capture), EPOLLIN,
                               on_records, recording);
}

/* In place of the event loop. */
static void await_runtimes(Recording *recording) {
        struct pollfd sources[] = { { workers_fd(recording->services->workers), POLLIN },
                                    { runtimes_fd(recording->runtimes), POLLIN } };

        (void) poll(sources, ELEMENTSOF(sources), WAIT_POLL_MS);
        workers_finish_jobs(recording->services->workers);
        runtimes_dispatch(recording->runtimes);
}

static void await_sessions(Recording *recording, bool (*is_busy)(const DotnetEvents *events)) {
        int64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + SESSION_PATIENCE_NS;

        while (is_busy(recording->dotnet) && clock_now_ns(CLOCK_MONOTONIC) < deadline_ns)
                await_runtimes(recording);
}

static int open_capture(Recording *recording, const RecordingOptions *options, Error *error) {
        CaptureOptions capture = options->capture;
        Extras extras = *capture.extras;

        if (options->runtimes.dotnet_events->count > 0) {
                int r = dotnet_events_new(options->runtimes.dotnet_events, error, &recording->dotnet);
                if (r < 0)
                        return r;
                extras.decoder = dotnet_events_decoder(recording->dotnet);
        }
        capture.extras = &extras;
        return capture_new(&capture, error, &recording->capture);
}

static int plan_memory(const Recording *recording, const CaptureOptions *options, Error *error) {
        const Services *services = recording->services;
        size_t reserved_bytes =
                capture_status(recording->capture).buffer_bytes +
                kernel_symbols_buffer_bytes(services->kernel) +
                (options->extras->off_cpu ? memory_source_bytes(options->max_memory_bytes) : 0);

        return memory_budget_plan(services->memory, options->max_memory_bytes, reserved_bytes, error);
}

/* Thousands of processes take longer to read than the rings of the recording that still runs would last. */
static void meet_found_processes(Recording *recording, Recording *predecessor, int64_t time_ns) {
        const PidList *found = capture_found_processes(recording->capture);

        for (size_t first = 0; first < found->count; first += PROCESSES_MET_AT_ONCE) {
                const PidList some = { found->items + first,
                                       MIN(found->count - first, PROCESSES_MET_AT_ONCE) };
                if (predecessor && first > 0)
                        on_records(NULL, -1, 0, predecessor);
                pipeline_meet(recording->pipeline, &some, time_ns);
        }
}

int recording_new(sd_event *event, const Services *services, const RecordingOptions *options, Error *error,
                  Recording **ret) {
        _cleanup_(recording_freep) Recording *recording = malloc(sizeof *recording);
        if (!recording)
                return -ENOMEM;
        *recording = (Recording){ .services = services,
                                  .on_flushed = options->on_flushed,
                                  .on_tick = options->on_tick,
                                  .userdata = options->userdata };

        int64_t opened_ns = clock_now_ns(CLOCK_MONOTONIC);
        int r = open_capture(recording, options, error);
        if (r < 0 || (r = plan_memory(recording, &options->capture, error)) < 0)
                return r;

        const ChunkerOptions chunker_options = {
                .store = services->store,
                .kernel = services->kernel,
                .totals = services->totals,
                .gate = services->gate,
                .backend = capture_status(recording->capture).backend,
                .period_ns = options->capture.period_ns,
                .chunk_ns = options->chunk_ns,
                .max_stream_bytes = memory_budget_limit(services->memory, MEMORY_CHUNK),
        };
        if ((r = chunker_new(&chunker_options, &recording->chunker)) < 0 ||
            (r = runtimes_new(services->workers, &options->runtimes, recording->dotnet,
                              &recording->runtimes)) < 0 ||
            (r = pipeline_new(services, recording->runtimes, recording->chunker,
                              options->max_delay_ns - HURRIED_TICK_NS - STORING_NS, &recording->pipeline)) <
                    0 ||
            (r = watch(recording, event)) < 0)
                return r;

        const RecordSink sink = pipeline_sink(recording->pipeline);
        if (recording->dotnet)
                dotnet_events_set_sink(recording->dotnet, &sink);
        meet_found_processes(recording, options->predecessor, opened_ns);
        if (recording->dotnet)
                await_sessions(recording, dotnet_events_are_starting);

        /* Reading a big host takes a while. Samples lost meanwhile are from before the beginning. */
        collect(recording);
        *sink.losses = (Losses){ 0 };
        *ret = TAKE_PTR(recording);
        return 0;
}

void recording_begin(Recording *recording, int64_t wall_ns) {
        recording->offset_ns = wall_clock_offset_ns();
        recording->stored_ns = wall_ns - recording->offset_ns;
        pipeline_set_start(recording->pipeline, recording->stored_ns);
        chunker_begin(recording->chunker, wall_ns, recording->offset_ns);
}

void recording_end(Recording *recording, int64_t wall_ns) {
        follow_clock_step(recording);
        capture_list_open_waits(recording->capture);
        capture_prepare_flush(recording->capture, true);
        collect(recording);
        if (has_streams(recording)) {
                dotnet_events_end_streams(recording->dotnet);
                await_sessions(recording, dotnet_events_have_streams);
                admit(recording, recording->collected_ns);
        }

        int64_t end_ns = wall_ns - recording->offset_ns;
        while (pipeline_advance(recording->pipeline, end_ns) < end_ns)
                await_runtimes(recording);
        chunker_end(recording->chunker, wall_ns);
}

bool recording_has_stored(const Recording *recording, int64_t monotonic_ns) {
        return recording->stored_ns >= monotonic_ns;
}

int64_t recording_stored_until(const Recording *recording) {
        return MIN(recording->stored_ns, recording->read_ns ?: INT64_MAX) + recording->offset_ns;
}

void recording_measure(const Recording *recording, CpuUse *use) {
        use->sampling_ns = recording->sampling_cpu_ns + capture_status(recording->capture).sampler_time_ns;
        use->brief_processes = recording->brief_processes;
}

bool recording_take_turn(Recording *recording, int64_t *ret_sampling_ns) {
        *ret_sampling_ns = TAKE_GENERIC(recording->turn_sampling_ns, 0);
        return TAKE_GENERIC(recording->had_turn, false);
}

/* While it rests, only the tick wakes it. */
static void set_resting(Recording *recording, bool rests) {
        int state = rests ? SD_EVENT_OFF : SD_EVENT_ON;

        (void) sd_event_source_set_enabled(recording->samples, state);
        (void) sd_event_source_set_enabled(recording->names, state);
        (void) sd_event_source_set_enabled(recording->sideband, SD_EVENT_OFF);
        (void) sd_event_source_set_enabled(recording->batch_timer, SD_EVENT_OFF);
        if (rests)
                return;
        pipeline_forget_all(recording->pipeline);
        await_batch(recording);
}

void recording_shed(Recording *recording, Shedding shedding) {
        Shedding changed = shedding ^ TAKE_GENERIC(recording->shedding, shedding);

        if (changed & SHED_ALL)
                set_resting(recording, shedding & SHED_ALL);
        if ((changed & SHED_PROMPTNESS) && recording->cgroups)
                (void) sd_event_source_set_ratelimit(recording->cgroups, CGROUP_SCAN_INTERVAL_NS / NS_PER_US,
                                                     shedding & SHED_PROMPTNESS ? 1 : MAX_CGROUP_SCANS);
}

void recording_slow_down(Recording *recording, unsigned slowdown) {
        collect(recording);
        capture_slow_down(recording->capture, slowdown);
}

CaptureStatus recording_status(const Recording *recording) {
        CaptureStatus status = capture_status(recording->capture);
        if (recording->dotnet)
                status.note = dotnet_events_note(recording->dotnet) ?: status.note;
        return status;
}

void recording_let_go_of_moved(Recording *recording, const Scope *scope) {
        pipeline_let_go_of_moved(recording->pipeline, scope);
}

int recording_list_pid_scope(const Recording *recording, const Scope *scope, PidList *pids) {
        ID_MAP_FOREACH(entry, &pipeline_processes(recording->pipeline)->processes) {
                const Process *process = entry->pointer;
                bool for_cgroup = process->cgroup && scope_takes_cgroup(scope, process->cgroup) &&
                                  !pid_list_contains(&scope->pids, process->pid);
                if (scope->pids.count > 0 && process->threads.count > 0 && !for_cgroup &&
                    ARRAY_APPEND(pids, process->pid) < 0)
                        return -ENOMEM;
        }
        return 0;
}

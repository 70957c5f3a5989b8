#include "daemon/recorder/recording.h"

#include <poll.h>

#include "common/nettrace/event-choices.h"
#include "daemon/capture/allocations/allocations.h"
#include "daemon/settings/dotnet-providers.h"
#include "relay/client.h"

/* A wait that times out is noticed this much later. */
#define WAIT_POLL_MS 50
/* For the runtimes to begin to send their events, and to end. Only one that is stopped takes so long. */
#define EVENTS_PATIENCE_NS NS_PER_SEC
/* For the probes of --allocations. Any that are not set by then follow. */
#define PROBES_PATIENCE_NS (3 * NS_PER_SEC)
#define PROBES_POLL_MS 10
/* Some ten milliseconds of reading /proc. */
#define PROCESSES_MET_AT_ONCE ((size_t) 64)

struct LiveRecording {
        Workers *workers;
        Stages stages;
        Collector collector;
        Keeper keeper;
        Buffer event_choices;
        int64_t sampling_taken_ns; /* the keeper's count at the end of the last turn */
        bool was_resumed;
};

DEFINE_CLEANUP(LiveRecording *, recording_free)

void recording_free(LiveRecording *recording) {
        if (!recording)
                return;

        keeper_deinit(&recording->keeper);
        collector_deinit(&recording->collector);
        capture_free(recording->stages.capture);
        pipeline_free(recording->stages.pipeline);
        chunker_free(recording->stages.chunker);
        runtimes_free(recording->stages.runtimes);
        runtime_events_free(recording->stages.events);
        buffer_deinit(&recording->event_choices);
        free(recording);
}

static int open_capture(Stages *stages, const RecordingOptions *options, Error *error) {
        int r = runtimes_open_events(&options->runtimes, error, &stages->events);
        if (r < 0)
                return r;

        CaptureOptions capture = options->capture;
        Extras extras = *capture.extras;
        extras.decoder = runtime_events_decoder(stages->events);
        capture.extras = &extras;
        return capture_new(&capture, error, &stages->capture);
}

static int plan_memory(const Stages *stages, const Services *services, const RecordingOptions *options,
                       Error *error) {
        size_t max_bytes = options->capture.max_memory_bytes;
        bool uses_relay = options->runtimes.attach_dotnet || stages->events;
        size_t reserved_bytes = capture_status(stages->capture).buffer_bytes +
                                kernel_symbols_buffer_bytes(services->kernel) +
                                (options->capture.extras->off_cpu ? memory_source_bytes(max_bytes) : 0) +
                                (uses_relay ? memory_relay_bytes(max_bytes) : 0);

        int r = memory_budget_plan(services->memory, max_bytes, reserved_bytes, error);
        if (r >= 0)
                relay_limit_backlog(memory_relay_bytes(max_bytes));
        return r;
}

static int describe_events(const Extras *extras, Buffer *choices, Error *error) {
        DotnetProviders providers;

        int r = dotnet_providers_parse(&extras->dotnet, error, &providers);
        if (r < 0)
                return r;
        FOREACH_ARRAY(provider, providers.items, providers.count) {
                if (provider->takes_all)
                        event_choices_add_dotnet_provider(choices, provider->name, provider->keywords);
                for (uint32_t id = 0; !provider->takes_all && id < DOTNET_SET_ID_LIMIT; id++)
                        if (dotnet_provider_use(provider, id) != DOTNET_USE_NONE)
                                event_choices_add_dotnet_event(choices, provider->name, id);
        }
        ARRAY_FOREACH(glob, &extras->user_events)
                event_choices_add_user(choices, *glob);
        return buffer_text(choices) ? 0 : -ENOMEM;
}

static int open_chunker(Stages *stages, const Services *services, const RecordingOptions *options,
                        Buffer *event_choices) {
        const ChunkerOptions chunker_options = {
                .store = services->store,
                .kernel = services->kernel,
                .lines = services->lines,
                .totals = services->totals,
                .gate = services->gate,
                .backend = capture_status(stages->capture).backend,
                .event_choices = event_choices->size > 0 ? buffer_text(event_choices) : NULL,
                .recorded = capture_status(stages->capture).recorded,
                .has_gc_events = options->runtimes.dotnet_events &&
                                 dotnet_words_take_gc(options->runtimes.dotnet_events),
                .has_resident = options->capture.extras->memory,
                .period_ns = options->capture.period_ns,
                .chunk_ns = options->chunk_ns,
                .lines_patience_ns = keeper_patience_ns(options->max_delay_ns),
                .max_stream_bytes = memory_budget_limit(services->memory, MEMORY_CHUNK),
        };
        return chunker_new(&chunker_options, &stages->chunker);
}

static int open_stages(Stages *stages, const Services *services, const RecordingOptions *options,
                       Buffer *event_choices, Error *error) {
        int r = open_capture(stages, options, error);
        if (r < 0)
                return r;
        r = plan_memory(stages, services, options, error);
        if (r < 0)
                return r;
        r = describe_events(options->capture.extras, event_choices, error);
        if (r < 0)
                return r;
        r = open_chunker(stages, services, options, event_choices);
        if (r < 0)
                return r;

        RuntimesOptions runtimes = options->runtimes;
        int interpreters_fd = capture_interpreters_fd(stages->capture);
        runtimes.interpreters_fd = interpreters_fd >= 0 ? &interpreters_fd : NULL;
        runtimes.allocations = capture_status(stages->capture).allocations;
        r = runtimes_new(services->workers, &runtimes, stages->events, &stages->runtimes);
        if (r < 0)
                return r;
        r = pipeline_new(services, stages->runtimes, stages->chunker,
                         keeper_patience_ns(options->max_delay_ns), &stages->pipeline)
                    ?: pipeline_set_scope(stages->pipeline, options->capture.scope);
        if (r < 0 || !options->capture.extras->memory)
                return r;
        return pipeline_follow_resident(stages->pipeline,
                                        options->predecessor ? options->predecessor->stages.pipeline : NULL);
}

/* In place of the event loop. */
static void await_runtimes(LiveRecording *recording) {
        struct pollfd sources[] = { { .fd = workers_fd(recording->workers), .events = POLLIN },
                                    { .fd = runtimes_fd(recording->stages.runtimes), .events = POLLIN } };

        (void) poll(sources, ELEMENTSOF(sources), WAIT_POLL_MS);
        workers_finish_jobs(recording->workers);
        runtimes_dispatch(recording->stages.runtimes);
}

static void wait_while_events_are(LiveRecording *recording, EventsState state) {
        int64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + EVENTS_PATIENCE_NS;

        while (runtime_events_are(recording->stages.events, state) &&
               clock_now_ns(CLOCK_MONOTONIC) < deadline_ns)
                await_runtimes(recording);
}

/* Thousands of processes take longer to read than the rings of the recording that still runs would last. */
static void meet_found_processes(LiveRecording *recording, LiveRecording *predecessor, int64_t time_ns) {
        const PidList *found = capture_found_processes(recording->stages.capture);

        for (size_t first = 0; first < found->count; first += PROCESSES_MET_AT_ONCE) {
                const PidList some = { .items = found->items + first,
                                       .count = MIN(found->count - first, PROCESSES_MET_AT_ONCE) };
                if (predecessor && first > 0)
                        collector_serve(&predecessor->collector);
                pipeline_meet(recording->stages.pipeline, &some, time_ns);
        }
}

static void await_probes(LiveRecording *recording, LiveRecording *predecessor) {
        const AllocationBoost *boost = capture_status(recording->stages.capture).allocations;
        int64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + PROBES_PATIENCE_NS;

        if (boost)
                collector_collect(&recording->collector);
        while (allocation_boost_is_starting(boost) && clock_now_ns(CLOCK_MONOTONIC) < deadline_ns) {
                (void) poll(NULL, 0, PROBES_POLL_MS);
                if (predecessor)
                        collector_serve(&predecessor->collector);
        }
}

static void on_news(void *userdata) {
        keeper_advance(userdata);
}

int recording_new(sd_event *event, const Services *services, const RecordingOptions *options, Error *error,
                  LiveRecording **ret) {
        _cleanup_(recording_freep) LiveRecording *recording = malloc(sizeof *recording);
        if (!recording)
                return -ENOMEM;
        *recording = (LiveRecording){
                .workers = services->workers,
                .collector = { .stages = &recording->stages,
                               .on_news = on_news,
                               .userdata = &recording->keeper },
                .keeper = { .collector = &recording->collector,
                            .on_flushed = options->on_flushed,
                            .on_tick = options->on_tick,
                            .userdata = options->userdata },
        };

        int64_t opened_ns = clock_now_ns(CLOCK_MONOTONIC);
        int r = open_stages(&recording->stages, services, options, &recording->event_choices, error);
        if (r < 0)
                return r;
        r = keeper_watch(&recording->keeper, event);
        if (r < 0)
                return r;
        r = collector_watch(&recording->collector, event);
        if (r < 0)
                return r;

        const RecordSink sink = pipeline_sink(recording->stages.pipeline);
        runtime_events_set_sink(recording->stages.events, &sink);
        meet_found_processes(recording, options->predecessor, opened_ns);
        await_probes(recording, options->predecessor);
        wait_while_events_are(recording, EVENTS_STARTING);

        /* Reading a big host takes a while. Samples lost meanwhile are from before the beginning. */
        collector_collect(&recording->collector);
        const LossCount *lost = sink.losses->by_reason;
        *sink.losses = (Losses){ .by_reason = { [LOSS_UNPROBED] = lost[LOSS_UNPROBED],
                                                [LOSS_PROBE_GUARD] = lost[LOSS_PROBE_GUARD] } };
        *ret = TAKE_PTR(recording);
        return 0;
}

void recording_begin(LiveRecording *recording, int64_t wall_ns) {
        keeper_begin(&recording->keeper, wall_ns);
}

void recording_end(LiveRecording *recording, LiveRecording *successor, int64_t wall_ns) {
        keeper_prepare_end(&recording->keeper);
        if (runtime_events_are(recording->stages.events, EVENTS_STREAMING)) {
                runtime_events_end_streams(recording->stages.events);
                wait_while_events_are(recording, EVENTS_STREAMING);
                collector_admit(&recording->collector);
        }
        while (!keeper_end(&recording->keeper, wall_ns)) {
                await_runtimes(recording);
                if (successor)
                        collector_collect(&successor->collector);
        }
}

int64_t recording_flush(LiveRecording *recording, FlushFlags flags) {
        return keeper_flush(&recording->keeper, flags);
}

bool recording_has_stored(const LiveRecording *recording, int64_t monotonic_ns) {
        return recording->keeper.stored_ns >= monotonic_ns;
}

void recording_resume(LiveRecording *recording) {
        recording->was_resumed = true;
        keeper_advance(&recording->keeper);
}

int64_t recording_stored_until(const LiveRecording *recording) {
        return keeper_stored_until(&recording->keeper);
}

void recording_measure(const LiveRecording *recording, CpuUse *use) {
        use->sampling_ns =
                recording->keeper.sampling_cpu_ns + capture_status(recording->stages.capture).sampler_time_ns;
        use->brief_processes = recording->collector.brief_processes;
}

bool recording_take_turn(LiveRecording *recording, int64_t *ret_sampling_ns) {
        int64_t sampling_ns = recording->keeper.sampling_cpu_ns;
        bool had_turn = TAKE_GENERIC(recording->was_resumed, false);

        had_turn |= collector_take_turn(&recording->collector);
        had_turn |= keeper_take_turn(&recording->keeper);
        *ret_sampling_ns = sampling_ns - TAKE_GENERIC(recording->sampling_taken_ns, sampling_ns);
        return had_turn;
}

void recording_shed(LiveRecording *recording, Shedding shedding) {
        collector_shed(&recording->collector, shedding);
}

void recording_slow_down(LiveRecording *recording, unsigned slowdown) {
        collector_collect(&recording->collector);
        capture_slow_down(recording->stages.capture, slowdown);
}

CaptureStatus recording_status(const LiveRecording *recording) {
        CaptureStatus status = capture_status(recording->stages.capture);

        status.note = runtime_events_note(recording->stages.events) ?: status.note;
        return status;
}

void recording_let_go_of_moved(LiveRecording *recording, const Scope *scope) {
        pipeline_let_go_of_moved(recording->stages.pipeline, scope);
}

int recording_list_pid_scope(const LiveRecording *recording, const Scope *scope, PidList *pids) {
        return pipeline_list_pid_scope(recording->stages.pipeline, scope, pids);
}

#include "daemon/recorder/collector.h"

#include "daemon/base/timer.h"
#include "daemon/records/sieve.h"

/* While processes start all the time, their records are taken in batches this far apart. It is short beside
 * the life of any process that is likely to be sampled. */
#define SIDEBAND_BATCH_NS (4 * NS_PER_MS)
/* To save CPU time: most brief processes then begin and end in one batch. The rings hold three of these. */
#define LONG_SIDEBAND_BATCH_NS (32 * NS_PER_MS)
/* A runtime's first events lead to its names, which must be fetched while it lives. */
#define LATE_BATCH_NS (100 * NS_PER_MS)
/* A runtime that wants haste sets its own pace, down to this. */
#define HASTY_BATCH_NS (10 * NS_PER_MS)
/* Each scan walks all cgroups, and a user can make them at will. */
#define MAX_CGROUP_SCANS 4
#define CGROUP_SCAN_INTERVAL_NS (200 * NS_PER_MS)

void collector_deinit(Collector *collector) {
        sd_event_source_disable_unref(collector->samples);
        sd_event_source_disable_unref(collector->sideband);
        sd_event_source_disable_unref(collector->batch_timer);
        sd_event_source_disable_unref(collector->names);
        sd_event_source_disable_unref(collector->cgroups);
}

void collector_admit(Collector *collector) {
        _cleanup_(record_queue_deinit) RecordQueue late = { 0 };
        const Stages *stages = collector->stages;

        runtime_events_drain(stages->events, collector->collected_ns, &late);
        pipeline_admit(stages->pipeline, collector->collected_ns);
        pipeline_admit_late(stages->pipeline, &late);
}

static void sift(Collector *collector, const RecordSink *sink, DrainResult result) {
        if (collector->shedding & SHED_ALL)
                sieve_drop_all(sink);
        else if (result.lost_sideband) {
                sieve_drop_doubtful_samples(sink);
                pipeline_forget_all(collector->stages->pipeline);
        } else
                collector->brief_processes +=
                        sieve_drop_brief_processes(sink->queue, collector->collected_ns);
}

static void await_batch(Collector *collector) {
        collector->is_batching = true;
        (void) sd_event_source_set_enabled(collector->sideband, SD_EVENT_OFF);
        timer_set_after(collector->batch_timer,
                        collector->shedding & SHED_PROMPTNESS ? LONG_SIDEBAND_BATCH_NS : SIDEBAND_BATCH_NS);
}

void collector_borrow(Collector *collector) {
        const Stages *stages = collector->stages;

        /* The time is taken first: whatever led to a record before it is in the rings by now, on any CPU. */
        int64_t now_ns = collector->collected_ns = clock_now_ns(CLOCK_MONOTONIC);
        const RecordSink sink = pipeline_sink(stages->pipeline);
        DrainResult result = capture_drain(stages->capture, &sink);
        bool lags = runtime_events_are(stages->events, EVENTS_STREAMING);

        if (lags)
                runtimes_dispatch(stages->runtimes);

        sift(collector, &sink, result);

        /* A full ring keeps the oldest records, so the gap lies after these. */
        collector_admit(collector);
        if (result.lost_sideband)
                pipeline_forget_all(stages->pipeline);
        int64_t complete_ns = lags ? runtime_events_complete_ns(stages->events, now_ns) : now_ns;
        collector->complete_ns = MAX(collector->complete_ns, complete_ns);
        if (result.saw_sideband && !(collector->shedding & SHED_ALL))
                await_batch(collector);
}

void collector_give_back(Collector *collector) {
        pipeline_stop_borrowing(collector->stages->pipeline);
        capture_take_back(collector->stages->capture);
}

void collector_collect(Collector *collector) {
        collector_borrow(collector);
        collector_give_back(collector);
}

void collector_serve(Collector *collector) {
        collector->had_turn = true;
        collector_borrow(collector);
        collector->on_news(collector->userdata);
        collector_give_back(collector);
}

static int on_records(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        collector_serve(userdata);
        return 0;
}

static int on_batch_timer(sd_event_source *source, uint64_t usec, void *userdata) {
        Collector *collector = userdata;

        collector->is_batching = false;
        collector_serve(collector);
        if (collector->is_batching)
                return 0;

        /* Watching again uses up a pending wake-up, so another drain follows. */
        (void) sd_event_source_set_enabled(collector->sideband, SD_EVENT_ON);
        collector_serve(collector);
        return 0;
}

static int on_names(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Collector *collector = userdata;

        collector->had_turn = true;
        runtimes_dispatch(collector->stages->runtimes);
        collector->is_hurried = runtimes_want_haste(collector->stages->runtimes);

        int64_t waited_ns = clock_now_ns(CLOCK_MONOTONIC) - collector->collected_ns;
        if ((waited_ns > LATE_BATCH_NS && runtime_events_are(collector->stages->events, EVENTS_WAITING)) ||
            (waited_ns > HASTY_BATCH_NS && collector->is_hurried))
                collector_collect(collector);
        collector->on_news(collector->userdata);
        return 0;
}

static int on_cgroups(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Collector *collector = userdata;
        const Stages *stages = collector->stages;

        collector->had_turn = true;

        /* What is waiting goes first, as it is older than what /proc will show. */
        collector_collect(collector);

        const PidList *found = capture_follow_cgroups(stages->capture);
        if (capture_take_arrivals(stages->capture))
                pipeline_forget_all(stages->pipeline);
        pipeline_meet(stages->pipeline, found, collector->collected_ns);
        return 0;
}

static int limit_cgroup_scans(Collector *collector) {
        return sd_event_source_set_ratelimit(collector->cgroups, CGROUP_SCAN_INTERVAL_NS / NS_PER_US,
                                             collector->shedding & SHED_PROMPTNESS ? 1 : MAX_CGROUP_SCANS);
}

static int watch_cgroups(Collector *collector, sd_event *event) {
        int fd = capture_cgroups_fd(collector->stages->capture);
        if (fd < 0)
                return 0;

        int r = sd_event_add_io(event, &collector->cgroups, fd, EPOLLIN, on_cgroups, collector);
        return r < 0 ? r : limit_cgroup_scans(collector);
}

int collector_watch(Collector *collector, sd_event *event) {
        const Stages *stages = collector->stages;

        int r = watch_cgroups(collector, event);
        if (r < 0)
                return r;
        r = sd_event_add_io(event, &collector->names, runtimes_fd(stages->runtimes), EPOLLIN, on_names,
                            collector);
        if (r < 0)
                return r;
        /* It is due at once, for the records that came while the recording was set up. */
        r = sd_event_add_time(event, &collector->batch_timer, CLOCK_MONOTONIC, 0, 1, on_batch_timer,
                              collector);
        if (r < 0)
                return r;
        r = sd_event_add_io(event, &collector->sideband, capture_sideband_fd(stages->capture), EPOLLIN,
                            on_records, collector);
        if (r < 0)
                return r;
        return sd_event_add_io(event, &collector->samples, capture_samples_fd(stages->capture), EPOLLIN,
                               on_records, collector);
}

void collector_tick(Collector *collector) {
        if (collector->shedding & SHED_ALL)
                runtimes_dispatch(collector->stages->runtimes);
}

/* While it rests, only the tick wakes it. */
static void set_resting(Collector *collector, bool rests) {
        int state = rests ? SD_EVENT_OFF : SD_EVENT_ON;

        (void) sd_event_source_set_enabled(collector->samples, state);
        (void) sd_event_source_set_enabled(collector->names, state);
        (void) sd_event_source_set_enabled(collector->sideband, SD_EVENT_OFF);
        timer_cancel(collector->batch_timer);
        if (rests)
                return;
        pipeline_forget_all(collector->stages->pipeline);
        await_batch(collector);
}

void collector_shed(Collector *collector, Shedding shedding) {
        Shedding changed = shedding ^ TAKE_GENERIC(collector->shedding, shedding);

        if (changed & SHED_ALL)
                set_resting(collector, shedding & SHED_ALL);
        if ((changed & SHED_PROMPTNESS) && collector->cgroups)
                (void) limit_cgroup_scans(collector);
}

bool collector_take_turn(Collector *collector) {
        return TAKE_GENERIC(collector->had_turn, false);
}

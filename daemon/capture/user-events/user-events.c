#include "daemon/capture/user-events/user-events.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "daemon/capture/user-events/event-frames.h"
#include "daemon/capture/user-events/subscriptions.h"
#include "daemon/capture/user-events/tracefs.h"
#include "daemon/perf/perf-error.h"

/* The flood gate saves unwinding an event, but not reading it. Past this much reading the rings rest, and the
 * kernel drops and counts. An event is one unit of work, and one more for each so many bytes. */
#define WORK_PER_SEC 20000
#define WORK_BURST 100000
#define BYTES_PER_WORK 512
#define REST_NS (100 * NS_PER_MS)

/* How many of our perf events one thread can have: inherited ones, its own, and its cgroup's. */
#define MAX_COPIES 8

/* The last write that was read, and the perf events that have told of it. */
typedef struct LastWrite {
        uint64_t digest;
        uint32_t cpu;
        uint64_t event_ids[MAX_COPIES];
        size_t copies;
} LastWrite;

typedef struct UserEvents {
        Feed base;
        EventRings rings;
        Subscriptions subscriptions;
        EventFrames *frames; /* or NULL */
        Error frames_failure;
        int timer_fd;
        int64_t timer_ns;
        LastWrite last_write;
        int64_t work_left, refilled_ns, rest_ends_ns;
        const RecordSink *sink; /* during a drain */
} UserEvents;

static void user_events_free(Feed *base) {
        UserEvents *events = (UserEvents *) base;

        event_rings_deinit(&events->rings);
        subscriptions_deinit(&events->subscriptions);
        event_frames_free(events->frames);
        closep(&events->timer_fd);
        closep(&base->fd);
        free(events);
}
DEFINE_CLEANUP(Feed *, user_events_free)

static int add_process(Feed *base, uint32_t pid, Error *error) {
        return subscriptions_add_process(&((UserEvents *) base)->subscriptions, pid, error);
}

static int add_cgroup(Feed *base, uint64_t id, int dir_fd) {
        return subscriptions_add_cgroup(&((UserEvents *) base)->subscriptions, id, dir_fd);
}

static void remove_cgroup(Feed *base, uint64_t id) {
        subscriptions_remove_cgroup(&((UserEvents *) base)->subscriptions, id);
}

static void observe(Feed *base, const CapturedRecord *record) {
        subscriptions_observe(&((UserEvents *) base)->subscriptions, record);
}

static const char *note(const Feed *base) {
        const UserEvents *events = (const UserEvents *) base;
        const char *failure = events->frames_failure.message;

        return subscriptions_note(&events->subscriptions) ?: failure[0] ? failure : NULL;
}

static int64_t kernel_time_ns(const Feed *base) {
        const EventFrames *frames = ((const UserEvents *) base)->frames;
        return frames ? event_frames_kernel_time_ns(frames) : 0;
}

/* Each perf event that a thread has tells of a write, one straight after the other and on one CPU. */
static bool is_copy(LastWrite *last, const PerfSample *sample, Bytes written, uint64_t tag) {
        uint64_t digest = hash_bytes(written.data, written.size, (uint64_t) sample->tid << 32 | tag);
        bool is_new = digest != last->digest || sample->cpu != last->cpu || last->copies == MAX_COPIES;

        FOREACH_ARRAY(id, last->event_ids, last->copies)
                is_new |= *id == sample->event_id;
        if (is_new)
                *last = (LastWrite){ .digest = digest, .cpu = sample->cpu };
        last->event_ids[last->copies++] = sample->event_id;
        return !is_new;
}

static void take_event(PerfSample *sample, uint64_t tag, void *userdata) {
        UserEvents *events = userdata;
        const RecordSink *sink = events->sink;

        cursor_skip(&sample->raw, FORMAT_COMMON_BYTES);
        const RawEvent raw = { .pid = sample->pid,
                               .tid = sample->tid,
                               .time_ns = sample->time_ns,
                               .bytes = cursor_bytes(&sample->raw, cursor_remaining(&sample->raw)) };
        events->work_left -= 1 + (int64_t) (raw.bytes.size / BYTES_PER_WORK);
        if (is_copy(&events->last_write, sample, raw.bytes, tag))
                return;

        DecodedEvent event = { 0 };
        int r = subscriptions_decode(&events->subscriptions, tag, &raw, &event);
        if (r > 0 && record_sink_admits_event(sink, raw.pid, event.type, raw.time_ns)) {
                sample->sample.subject = (SampleSubject){ .kind = SUBJECT_EVENT,
                                                          .event_type = event.type,
                                                          .payload = event.payload };
                if (events->frames)
                        sample->sample.interpreted = event_frames_take(events->frames, sample);
                r = record_queue_push(sink->queue, perf_sample_to_record(sample));
        }
        sink->losses->by_reason[LOSS_NO_MEMORY].other_records += r < 0;
}

static void read_rings(UserEvents *events, const RecordSink *sink, int64_t now_ns) {
        int64_t earned = MIN(now_ns - events->refilled_ns, NS_PER_DAY) / (NS_PER_SEC / WORK_PER_SEC);
        bool was_resting = events->rest_ends_ns != INT64_MAX;

        events->work_left = MIN(events->work_left + earned, WORK_BURST);
        events->refilled_ns = now_ns - (now_ns - events->refilled_ns) % (NS_PER_SEC / WORK_PER_SEC);
        if (now_ns >= events->rest_ends_ns) {
                event_rings_resume(&events->rings);
                events->rest_ends_ns = INT64_MAX;
        }

        events->sink = sink;
        uint64_t lost = event_rings_drain(&events->rings, now_ns, take_event, events);
        events->sink = NULL;
        if (events->frames)
                event_frames_end_drain(events->frames, now_ns);
        sink->losses->by_reason[was_resting ? LOSS_FLOOD : LOSS_RING_FULL].other_records += lost;

        if (events->work_left < 0 && event_rings_pause_busy(&events->rings))
                events->rest_ends_ns =
                        now_ns + MAX(REST_NS, -events->work_left * (NS_PER_SEC / WORK_PER_SEC));
}

static void set_timer(UserEvents *events) {
        int64_t time_ns = MIN(events->rest_ends_ns, subscriptions_next_ns(&events->subscriptions));
        struct itimerspec timer = { 0 };

        if (time_ns == events->timer_ns)
                return;
        if (time_ns != INT64_MAX)
                timer.it_value = clock_deadline(time_ns);
        (void) timerfd_settime(events->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
        events->timer_ns = time_ns;
}

static void drain(Feed *base, const RecordSink *sink) {
        UserEvents *events = (UserEvents *) base;
        struct epoll_event edges[6];

        (void) epoll_wait(base->fd, edges, ELEMENTSOF(edges), 0);
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        read_rings(events, sink, now_ns);
        sink->losses->by_reason[LOSS_NOT_ENABLED].other_records +=
                subscriptions_tend(&events->subscriptions, now_ns);
        set_timer(events);
}

static void prepare_flush(Feed *base, bool for_reader) {
        UserEvents *events = (UserEvents *) base;

        if (events->rest_ends_ns != INT64_MAX)
                perf_stream_recount_losses(events->rings.brief);
}

static int open_rings(UserEvents *events, const SamplerOptions *sampling, Error *error) {
        const CpuList *cpus = sampling->cpus;
        size_t ring_bytes = memory_ring_bytes(sampling->max_memory_bytes, cpus->count, MIN_EVENT_RINGS_BYTES,
                                              MAX_EVENT_RINGS_BYTES);

        int r = event_rings_init(&events->rings, cpus, ring_bytes);
        if (r < 0)
                return perf_error(error, r);
        events->base.buffer_bytes = event_rings_buffer_bytes(&events->rings);
        return 0;
}

/* The events of a .NET runtime alone need none. */
static void open_frames(UserEvents *events, const FeedOptions *options) {
        if (options->extras->user_events.count == 0 || !options->sampler->bpf_scope)
                return;

        int r = event_frames_new(options, &events->base.buffer_bytes, &events->frames);
        if (r < 0)
                error_format(
                        &events->frames_failure,
                        "user events lack the frames of Python, Ruby and PHP, as the kernel refused a BPF "
                        "program: %s. NETTRACED_DEBUG_BPF=1 in the daemon's environment shows the details.",
                        strerror(-r));
}

/* The feed's one descriptor stands for all of these. */
static int open_epoll(UserEvents *events) {
        events->base.fd = epoll_create1(EPOLL_CLOEXEC);
        events->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
        if (events->base.fd < 0 || events->timer_fd < 0)
                return negative_errno();

        const int fds[] = { events->timer_fd,
                            perf_stream_fd(events->rings.brief),
                            perf_stream_fd(events->rings.full),
                            events->subscriptions.closes_fd,
                            events->subscriptions.lookout.fd,
                            events->frames ? event_frames_fd(events->frames) : -1 };
        FOREACH_ARRAY(fd, fds, ELEMENTSOF(fds))
                if (*fd >= 0 && epoll_ctl(events->base.fd, EPOLL_CTL_ADD, *fd,
                                          &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) < 0)
                        return negative_errno();
        return 0;
}

static int subscribe_at_start(Subscriptions *set, Error *error) {
        int r = 0;

        if (set->decoder) {
                r = subscriptions_add_decoders(set);
                if (r < 0 && set->globs.count == 0)
                        return r;
                set->failure.message[0] = 0;
        }
        bool decoder_is_recorded = r >= 0;

        /* Too many matches are a note, since anybody who may write events can bring that about. */
        if (set->globs.count > 0 && (r = subscriptions_look(set)) < 0 && r != -ENOSPC)
                return error_set(error, r, "%s", error_text(&set->failure, r));
        if (set->decoder)
                set->decoder->is_recorded = decoder_is_recorded;
        return 0;
}

static int open_feed(const FeedOptions *options, Error *error, Feed **ret) {
        int r = tracefs_check(error);
        if (r < 0)
                return r;

        UserEvents *events = malloc(sizeof *events);
        if (!events)
                return -ENOMEM;
        *events = (UserEvents){
                .base = { .fd = -1,
                          .free = user_events_free,
                          .add_process = add_process,
                          .add_cgroup = add_cgroup,
                          .remove_cgroup = remove_cgroup,
                          .observe = observe,
                          .drain = drain,
                          .prepare_flush = prepare_flush,
                          .kernel_time_ns = kernel_time_ns,
                          .note = note },
                .timer_fd = -1,
                .rest_ends_ns = INT64_MAX,
        };
        Subscriptions *set = &events->subscriptions;
        subscriptions_init(set, &events->rings, options->extras->decoder, options->sampling->whole_host);

        _cleanup_(user_events_freep) Feed *base = &events->base;
        r = open_rings(events, options->sampling, error);
        if (r < 0)
                return r;
        r = subscriptions_watch_for(set, &options->extras->user_events, error);
        if (r < 0)
                return r;
        open_frames(events, options);
        r = open_epoll(events);
        if (r < 0)
                return r;
        r = subscribe_at_start(set, error);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(base);
        return 0;
}

int user_events_feed_new(const FeedOptions *options, Error *error, Feed **ret) {
        Error ignored;

        if (options->extras->user_events.count > 0)
                return open_feed(options, error, ret);
        if (options->extras->decoder)
                (void) open_feed(options, &ignored, ret);
        return 0;
}

#include "daemon/user-events/user-events.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "daemon/capture/perf-error.h"
#include "daemon/capture/perf-sample.h"
#include "daemon/user-events/lookout.h"
#include "daemon/user-events/targets.h"
#include "daemon/user-events/tracefs.h"
#include "daemon/user-events/tracepoint.h"

/* The writer pays only for what is mapped, but each record takes this much of the ring. */
#define STACK_BYTES (32 * KIB)
#define MAX_RECORD_BYTES (STACK_BYTES + 12 * KIB)
#define MIN_RING_BYTES (1 * MIB)
#define MAX_RING_BYTES (16 * MIB)
/* Letting go of one holds up the daemon for an RCU grace period. */
#define MAX_TRACEPOINTS 128
/* The rest of the descriptors are for mapped files and clients. */
#define DESCRIPTOR_SHARE 4

/* The flood gate saves unwinding an event, but not reading it. Past this much reading the rings rest, and the
 * kernel drops and counts. An event is one unit of work, and one more for each so many bytes. */
#define WORK_PER_SEC 20000
#define WORK_BURST 100000
#define BYTES_PER_WORK 512
#define REST_NS (100 * NS_PER_MS)

/* How many of our perf events one thread can have: inherited ones, its own, and its cgroup's. */
#define MAX_COPIES 8

typedef struct Subscription {
        char *path;
        uint64_t id;
        int hold_fd; /* -1 if it could not be opened */
        int64_t attached_ns;
        bool is_decoders;
        size_t decoder_index;
        Tracepoint tracepoint;
} Subscription;

/* The last write that was read, and the perf events that have told of it. */
typedef struct LastWrite {
        uint64_t digest;
        uint64_t event_ids[MAX_COPIES];
        size_t copies;
} LastWrite;

typedef struct UserEvents {
        Feed base;
        TextList globs;
        EventDecoder *decoder;
        PerfStream *stream;
        PerfSampleLayout layout;
        size_t max_perf_events;
        Targets targets;
        Lookout lookout;
        int timer_fd;
        int64_t timer_ns;
        Subscription *subscriptions[MAX_TRACEPOINTS];
        size_t subscription_count;
        Translator translator;
        LastWrite last_write;
        int64_t work_left, refilled_ns, rest_ends_ns;
        Error failure;
        const RecordSink *sink; /* during a drain */
} UserEvents;

typedef struct Attaching {
        UserEvents *events;
        size_t index;
} Attaching;

static void subscription_free(Subscription *subscription) {
        closep(&subscription->hold_fd);
        tracepoint_deinit(&subscription->tracepoint);
        free(subscription->path);
        free(subscription);
}
DEFINE_CLEANUP(Subscription *, subscription_free)

static void user_events_free(Feed *base) {
        UserEvents *events = (UserEvents *) base;

        perf_stream_free(events->stream);
        FOREACH_ARRAY(subscription, events->subscriptions, events->subscription_count)
                subscription_free(*subscription);
        translator_deinit(&events->translator);
        targets_deinit(&events->targets);
        lookout_deinit(&events->lookout);
        text_list_clear(&events->globs);
        closep(&events->timer_fd);
        closep(&base->fd);
        free(events);
}
DEFINE_CLEANUP(Feed *, user_events_free)

static int explain(Error *error, const char *path, int code) {
        const char *remedy = code == -EMFILE
                                     ? "Each takes a descriptor for each CPU and each thread of a pid "
                                       "scope: narrow the globs, or use a cgroup scope."
                             : code == -ENOSPC                   ? "Narrow the globs, then stop and start."
                             : code == -EACCES || code == -EPERM ? "Run as root."
                                                                 : "Stop and start to try again.";
        if (code == -ENOSPC)
                return error_set(error, code, "%s is not recorded, as %d tracepoints are already. %s", path,
                                 MAX_TRACEPOINTS, remedy);
        return error_set(error, code, "%s is not recorded: %m. %s", path, remedy);
}

static int attach(const PerfTarget *target, void *userdata) {
        const Attaching *attaching = userdata;
        UserEvents *events = attaching->events;
        Subscription *subscription = events->subscriptions[attaching->index];
        if (subscription->hold_fd < 0)
                return 0;

        /* The kernel's frames would be those of write() each time, and cost the writer most of all. */
        const struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
                                                    .config = subscription->id,
                                                    .sample_period = 1,
                                                    .exclude_callchain_kernel = true };
        PerfTarget tagged = *target;
        tagged.tag = attaching->index + 1;

        int r = perf_stream_event_count(events->stream) < events->max_perf_events
                        ? perf_sample_attach(&events->layout, events->stream, &attributes, &tagged)
                        : -EMFILE;
        if (r == -ESRCH || (r == -ENOENT && target->cgroup_id != 0)) /* it is gone */
                return 0;
        return r < 0 ? explain(&events->failure, subscription->path, r) : 0;
}

static int attach_all(const PerfTarget *target, void *userdata) {
        UserEvents *events = userdata;

        for (size_t i = 0; i < events->subscription_count; i++) {
                int r = attach(target, &(Attaching){ events, i });
                if (r < 0)
                        return r;
        }
        return 0;
}

/* Until it is held, a tracepoint can go, and another can take its name or its id. */
static int hold(Subscription *subscription) {
        _cleanup_free_ char *format_text = NULL;
        uint64_t id_when_held = 0;

        int r = tracefs_read_id(subscription->path, &subscription->id);
        if (r < 0)
                return r;

        _cleanup_close_ int fd = perf_hold_tracepoint(subscription->id);
        if ((r = tracefs_read_id(subscription->path, &id_when_held)) < 0)
                return r;
        if (id_when_held != subscription->id)
                return -ENOENT;
        if ((r = fd) < 0 || (r = tracefs_read_format(subscription->path, &format_text)) < 0 ||
            (r = tracepoint_init(&subscription->tracepoint, subscription->path, format_text)) < 0)
                return r;
        subscription->hold_fd = TAKE_FD(fd);
        return 0;
}

/* One that fails is kept all the same, so that it is not tried at each look. */
static int subscribe(UserEvents *events, const char *path) {
        if (events->subscription_count == MAX_TRACEPOINTS)
                return explain(&events->failure, path, -ENOSPC);

        _cleanup_(subscription_freep) Subscription *subscription = calloc(1, sizeof *subscription);
        if (!subscription)
                return -ENOMEM;
        subscription->hold_fd = -1;
        subscription->path = strdup(path);

        int r = subscription->path ? hold(subscription) : -ENOMEM;
        if (r == -ENOENT || r == -ENOMEM)
                return r;

        Attaching attaching = { events, events->subscription_count++ };
        events->subscriptions[attaching.index] = TAKE_PTR(subscription);
        r = r < 0 ? explain(&events->failure, path, r) : targets_visit(&events->targets, attach, &attaching);
        events->subscriptions[attaching.index]->attached_ns = clock_now_ns(CLOCK_MONOTONIC);
        return r;
}

typedef struct Look {
        UserEvents *events;
        TextList found;
} Look;

static int consider(const char *path, void *userdata) {
        Look *look = userdata;
        const UserEvents *events = look->events;

        if (look->found.count + events->subscription_count > MAX_TRACEPOINTS ||
            !tracepoint_matches(path, &events->globs))
                return 0;
        FOREACH_ARRAY(subscription, events->subscriptions, events->subscription_count)
                if (streq((*subscription)->path, path))
                        return 0;
        return startswith(path, TRACEFS_PLAIN_GROUP DECODER_NAME_PREFIX) ? 0
                                                                         : text_list_add(&look->found, path);
}

/* Goes on after a failure. */
static int look_for_tracepoints(UserEvents *events) {
        Look look = { events };
        int64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);

        int result = tracefs_list(consider, &look);
        if (result < 0)
                result = error_set(&events->failure, result, "cannot read the user events in tracefs: %m.");
        cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;

        ARRAY_FOREACH(path, &look.found) {
                int r = subscribe(events, *path);
                result = r < 0 && r != -ENOENT ? r : result;
        }
        text_list_clear(&look.found);
        lookout_note_look(&events->lookout, clock_now_ns(CLOCK_MONOTONIC), cpu_ns);
        return result;
}

static int subscribe_for_decoder(UserEvents *events, const EventDecoder *decoder) {
        for (size_t i = 0; i < decoder->name_count; i++) {
                char path[sizeof TRACEFS_PLAIN_GROUP + NAME_MAX];
                _cleanup_close_ int fd = tracefs_register(decoder->names[i], decoder->fields);

                (void) snprintf(path, sizeof path, TRACEFS_PLAIN_GROUP "%s", decoder->names[i]);
                int r = fd < 0 ? fd : subscribe(events, path);
                if (r < 0)
                        return r;
                events->subscriptions[events->subscription_count - 1]->is_decoders = true;
                events->subscriptions[events->subscription_count - 1]->decoder_index = i;
        }
        return 0;
}

static int add_process(Feed *base, uint32_t pid, Error *error) {
        UserEvents *events = (UserEvents *) base;

        int r = targets_add_process(&events->targets, pid, attach_all, events);
        if (r >= 0 || r == -ENOMEM)
                return r;
        if (events->globs.count > 0)
                return error_set(error, r, "%s", error_text(&events->failure, r));
        events->decoder->is_recorded = false;
        events->failure.message[0] = 0;
        return 0;
}

/* A failure is left in the note, and does not keep the group's samples from being taken. */
static int add_cgroup(Feed *base, uint64_t id, int dir_fd) {
        UserEvents *events = (UserEvents *) base;

        int r = targets_add_cgroup(&events->targets, id, dir_fd, attach_all, events);
        return events->failure.message[0] ? 0 : r;
}

static void remove_cgroup(Feed *base, uint64_t id) {
        UserEvents *events = (UserEvents *) base;

        perf_stream_detach_cgroup(events->stream, id);
        targets_remove_cgroup(&events->targets, id);
}

static void observe(Feed *base, const Record *record) {
        targets_observe(&((UserEvents *) base)->targets, record);
}

/* A thread inherits only what its parent had when it started. */
static void on_thread_started(uint32_t tid, int64_t time_ns, void *userdata) {
        UserEvents *events = userdata;

        for (size_t i = 0; i < events->subscription_count; i++)
                if (time_ns <= events->subscriptions[i]->attached_ns)
                        (void) attach(&(PerfTarget){ .tid = tid }, &(Attaching){ events, i });
}

/* Each perf event that a thread has tells of a write, one straight after the other. */
static bool is_copy(LastWrite *last, const PerfSample *sample, Bytes written, uint64_t tag) {
        uint64_t digest = hash_bytes(written.data, written.size, (uint64_t) sample->tid << 32 | tag);
        bool is_new = digest != last->digest || last->copies == MAX_COPIES;

        FOREACH_ARRAY(id, last->event_ids, last->copies)
                is_new |= *id == sample->event_id;
        if (is_new)
                *last = (LastWrite){ digest };
        last->event_ids[last->copies++] = sample->event_id;
        return !is_new;
}

static int decode(UserEvents *events, Subscription *subscription, const RawEvent *raw, DecodedEvent *ret) {
        if (subscription->is_decoders)
                return events->decoder->decode(events->decoder->userdata, subscription->decoder_index, raw,
                                               ret);

        int r = tracepoint_translate(&subscription->tracepoint, &events->translator, raw->bytes, ret);
        return r < 0 ? r : 1;
}

static void take_event(PerfRecord *perf, void *userdata) {
        UserEvents *events = userdata;
        const RecordSink *sink = events->sink;
        PerfSample sample;
        if (!perf_sample_read(&events->layout, perf, &sample))
                return;

        cursor_skip(&sample.raw, FORMAT_COMMON_BYTES);
        const RawEvent raw = { sample.pid, sample.tid, sample.time_ns,
                               cursor_bytes(&sample.raw, cursor_remaining(&sample.raw)) };
        uint64_t tag = perf_stream_tag_of(events->stream, sample.event_id);
        events->work_left -= 1 + (int64_t) (raw.bytes.size / BYTES_PER_WORK);
        if (is_copy(&events->last_write, &sample, raw.bytes, tag))
                return;

        DecodedEvent event = { 0 };
        int r = tag > 0 ? decode(events, events->subscriptions[tag - 1], &raw, &event) : -ENOENT;
        if (r > 0 && record_sink_admits_event(sink, raw.pid, event.type, raw.time_ns)) {
                sample.sample.subject =
                        (SampleSubject){ SUBJECT_EVENT, .event_type = event.type, .payload = event.payload };
                r = record_queue_push(sink->queue, perf_sample_to_record(&sample));
        }
        sink->losses->by_reason[LOSS_NO_MEMORY].other_records += r < 0;
}

static void read_rings(UserEvents *events, const RecordSink *sink, int64_t now_ns) {
        int64_t earned = MIN(now_ns - events->refilled_ns, NS_PER_DAY) / (NS_PER_SEC / WORK_PER_SEC);
        bool was_resting = events->rest_ends_ns != INT64_MAX;

        events->work_left = MIN(events->work_left + earned, WORK_BURST);
        events->refilled_ns = now_ns - (now_ns - events->refilled_ns) % (NS_PER_SEC / WORK_PER_SEC);
        if (now_ns >= events->rest_ends_ns) {
                perf_stream_resume(events->stream);
                events->rest_ends_ns = INT64_MAX;
        }

        events->sink = sink;
        PerfLosses lost = perf_stream_drain(events->stream, take_event, events);
        events->sink = NULL;
        sink->losses->by_reason[was_resting ? LOSS_FLOOD : LOSS_RING_FULL].other_records += lost.records;

        if (events->work_left < 0 && perf_stream_pause_busy_rings(events->stream))
                events->rest_ends_ns =
                        now_ns + MAX(REST_NS, -events->work_left * (NS_PER_SEC / WORK_PER_SEC));
}

static void set_timer(UserEvents *events) {
        int64_t time_ns = MIN(events->rest_ends_ns,
                              events->globs.count > 0 ? lookout_next_ns(&events->lookout) : INT64_MAX);
        struct itimerspec timer = { 0 };

        if (time_ns == events->timer_ns)
                return;
        if (time_ns != INT64_MAX)
                timer.it_value = (struct timespec){ time_ns / NS_PER_SEC, time_ns % NS_PER_SEC };
        (void) timerfd_settime(events->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
        events->timer_ns = time_ns;
}

static void drain(Feed *base, const RecordSink *sink) {
        UserEvents *events = (UserEvents *) base;
        struct epoll_event edges[3];

        (void) epoll_wait(base->fd, edges, ELEMENTSOF(edges), 0);
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        read_rings(events, sink, now_ns);
        targets_settle(&events->targets, now_ns, on_thread_started, events);
        if (events->globs.count > 0 && lookout_is_due(&events->lookout, now_ns))
                (void) look_for_tracepoints(events);
        set_timer(events);
}

static void prepare_flush(Feed *base, bool for_reader) {
        UserEvents *events = (UserEvents *) base;

        if (events->rest_ends_ns != INT64_MAX)
                perf_stream_recount_losses(events->stream);
}

static const char *note(const Feed *base) {
        const UserEvents *events = (const UserEvents *) base;
        bool has_match = events->globs.count == 0;

        if (events->failure.message[0])
                return events->failure.message;
        FOREACH_ARRAY(subscription, events->subscriptions, events->subscription_count)
                has_match |= !(*subscription)->is_decoders;
        return has_match ? NULL
                         : "no user event with such a name is registered now. Each is recorded as soon as it "
                           "is; `tracectl events --list` shows those that are.";
}

static int watch(UserEvents *events, int fd) {
        struct epoll_event event = { .events = EPOLLIN | EPOLLET };
        return epoll_ctl(events->base.fd, EPOLL_CTL_ADD, fd, &event) < 0 ? negative_errno() : 0;
}

static int open_rings(UserEvents *events, const SamplerOptions *sampling, Error *error) {
        const CpuList *cpus = sampling->cpus;
        size_t ring_bytes =
                memory_ring_bytes(sampling->max_memory_bytes, cpus->count, MIN_RING_BYTES, MAX_RING_BYTES);

        int r = perf_stream_new(cpus, &(PerfStreamOptions){ ring_bytes, MAX_RECORD_BYTES }, &events->stream);
        if (r < 0)
                return perf_error(error, r);
        events->base.buffer_bytes = perf_stream_buffer_bytes(events->stream);

        events->base.fd = epoll_create1(EPOLL_CLOEXEC);
        events->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
        if (events->base.fd < 0 || events->timer_fd < 0)
                return negative_errno();
        if (events->globs.count > 0)
                lookout_init(&events->lookout);
        if ((r = watch(events, events->timer_fd)) < 0 ||
            (r = watch(events, perf_stream_fd(events->stream))) < 0)
                return r;
        return events->lookout.fd >= 0 ? watch(events, events->lookout.fd) : 0;
}

static int open_feed(const FeedOptions *options, Error *error, Feed **ret) {
        struct rlimit descriptors = { 0 };
        int r = tracefs_check(error);
        if (r < 0)
                return r;

        UserEvents *events = malloc(sizeof *events);
        if (!events)
                return -ENOMEM;
        (void) getrlimit(RLIMIT_NOFILE, &descriptors);
        *events = (UserEvents){
                .base = { .fd = -1,
                          .free = user_events_free,
                          .add_process = add_process,
                          .add_cgroup = add_cgroup,
                          .remove_cgroup = remove_cgroup,
                          .observe = observe,
                          .drain = drain,
                          .prepare_flush = prepare_flush,
                          .note = note },
                .decoder = options->extras->decoder,
                .layout = perf_sample_layout(STACK_BYTES, true),
                .max_perf_events = descriptors.rlim_cur / DESCRIPTOR_SHARE,
                .targets.whole_host = options->sampling->whole_host,
                .lookout.fd = -1,
                .timer_fd = -1,
                .rest_ends_ns = INT64_MAX,
        };
        _cleanup_(user_events_freep) Feed *base = &events->base;
        if ((r = text_list_extend(&events->globs, &options->extras->user_events)) < 0 ||
            (r = open_rings(events, options->sampling, error)) < 0)
                return r;

        if (events->decoder) {
                r = subscribe_for_decoder(events, events->decoder);
                if (r < 0 && events->globs.count == 0)
                        return r;
                events->failure.message[0] = 0;
        }
        bool decoder_is_recorded = r >= 0;

        /* Too many matches are a note, since anybody who may write events can bring that about. */
        if (events->globs.count > 0 && (r = look_for_tracepoints(events)) < 0 && r != -ENOSPC)
                return error_set(error, r, "%s", error_text(&events->failure, r));
        if (events->decoder)
                events->decoder->is_recorded = decoder_is_recorded;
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

#include "daemon/user-events/user-events.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "daemon/capture/perf-error.h"
#include "daemon/user-events/lookout.h"
#include "daemon/user-events/rings.h"
#include "daemon/user-events/targets.h"
#include "daemon/user-events/tenure.h"
#include "daemon/user-events/tracefs.h"
#include "daemon/user-events/tracepoint.h"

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

/* Searching for producers takes at most one part in this many of a CPU. */
#define REST_PER_CENSUS 50
#define MIN_CENSUS_REST_NS (10 * NS_PER_MS)

/* How many of our perf events one thread can have: inherited ones, its own, and its cgroup's. */
#define MAX_COPIES 8

typedef struct Subscription {
        char *path;
        uint64_t id, tag;
        int hold_fd; /* -1 if it could not be opened, or was let go of */
        int64_t attached_ns;
        bool is_decoders;
        size_t decoder_index;
        Tracepoint tracepoint;
        Tenure tenure;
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
        EventRings rings;
        size_t max_perf_events;
        Targets targets;
        Lookout lookout;
        int timer_fd;
        int64_t timer_ns;
        Subscription *subscriptions[MAX_TRACEPOINTS];
        size_t subscription_count;
        uint64_t last_tag;
        int closes_fd;
        int64_t closed_ns, next_census_ns;
        ARRAY(ThreadChange) execs; /* since the last drain */
        Translator translator;
        LastWrite last_write;
        int64_t work_left, refilled_ns, rest_ends_ns;
        Error failure;
        const RecordSink *sink; /* during a drain */
} UserEvents;

typedef struct Attaching {
        UserEvents *events;
        const Subscription *subscription;
} Attaching;

static void subscription_free(Subscription *subscription) {
        closep(&subscription->hold_fd);
        tracepoint_deinit(&subscription->tracepoint);
        tenure_deinit(&subscription->tenure);
        free(subscription->path);
        free(subscription);
}
DEFINE_CLEANUP(Subscription *, subscription_free)

static void user_events_free(Feed *base) {
        UserEvents *events = (UserEvents *) base;

        event_rings_deinit(&events->rings);
        FOREACH_ARRAY(subscription, events->subscriptions, events->subscription_count)
                subscription_free(*subscription);
        translator_deinit(&events->translator);
        targets_deinit(&events->targets);
        lookout_deinit(&events->lookout);
        text_list_clear(&events->globs);
        ARRAY_DEINIT(&events->execs);
        closep(&events->closes_fd);
        closep(&events->timer_fd);
        closep(&base->fd);
        free(events);
}
DEFINE_CLEANUP(Feed *, user_events_free)

static int explain(Error *error, const char *path, int code) {
        const char *remedy = code == -EMFILE
                                     ? "Each takes two descriptors for each CPU and each thread of a pid "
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
        const Subscription *subscription = attaching->subscription;
        if (subscription->hold_fd < 0)
                return 0;

        PerfTarget tagged = *target;
        tagged.tag = subscription->tag;

        int r = event_rings_event_count(&events->rings) < events->max_perf_events
                        ? event_rings_attach(&events->rings, subscription->id, &tagged)
                        : -EMFILE;
        if (r == -ESRCH || (r == -ENOENT && target->cgroup_id != 0)) /* it is gone */
                return 0;
        return r < 0 ? explain(&events->failure, subscription->path, r) : 0;
}

static int attach_all(const PerfTarget *target, void *userdata) {
        UserEvents *events = userdata;

        for (size_t i = 0; i < events->subscription_count; i++) {
                int r = attach(target, &(Attaching){ events, events->subscriptions[i] });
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

static bool has_unread_closes(const UserEvents *events) {
        int waiting_bytes = 0;
        return events->closes_fd >= 0 && ioctl(events->closes_fd, FIONREAD, &waiting_bytes) == 0 &&
               waiting_bytes > 0;
}

/* While a notice lies unread, further closes merge with it and wake nobody. */
static void read_closes(UserEvents *events, int64_t now_ns) {
        uint8_t notices[64 * sizeof(struct inotify_event)];

        if (events->closes_fd < 0 || read(events->closes_fd, notices, sizeof notices) <= 0)
                return;
        events->closed_ns = now_ns;
        FOREACH_ARRAY(each, events->subscriptions, events->subscription_count)
                tenure_note_close(&(*each)->tenure);
}

/* Formats can share the name of a multi-format event, and an EventHeader tracepoint's fields never change. */
static bool can_lock_out(const Subscription *subscription) {
        return subscription->hold_fd >= 0 && subscription->tracepoint.kind != TRACEPOINT_EVENT_HEADER &&
               startswith(subscription->path, TRACEFS_PLAIN_GROUP) &&
               !startswith(subscription->path, TRACEFS_PLAIN_GROUP DECODER_NAME_PREFIX);
}

/* One that fails is kept all the same, so that it is not tried at each look. */
static int subscribe(UserEvents *events, const char *path, bool may_doubt) {
        if (events->subscription_count == MAX_TRACEPOINTS)
                return explain(&events->failure, path, -ENOSPC);

        _cleanup_(subscription_freep) Subscription *owned = malloc(sizeof *owned);
        Subscription *subscription = owned;
        if (!subscription)
                return -ENOMEM;
        *subscription = (Subscription){ strdup(path), .tag = ++events->last_tag, .hold_fd = -1 };

        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        read_closes(events, now_ns);
        int r = !subscription->path                                  ? -ENOMEM
                : type_table_is_exhausted(&events->translator.types) ? -EOVERFLOW
                                                                     : hold(subscription);
        if (r == -ENOENT || r == -ENOMEM)
                return r;

        events->subscriptions[events->subscription_count++] = TAKE_PTR(owned);
        r = r < 0 ? explain(&events->failure, path, r)
                  : targets_visit(&events->targets, attach, &(Attaching){ events, subscription });
        subscription->attached_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (can_lock_out(subscription))
                tenure_begin(&subscription->tenure, now_ns, may_doubt ? events->closed_ns : 0);
        return r;
}

static void review_producers(UserEvents *events, int64_t now_ns) {
        _cleanup_(census_deinit) Census census = { 0 };
        bool is_wanted = false;
        if (now_ns < events->next_census_ns)
                return;

        int64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID), closed_ns = events->closed_ns;
        read_closes(events, now_ns);
        FOREACH_ARRAY(each, events->subscriptions, events->subscription_count)
                is_wanted |= tenure_wants_census(&(*each)->tenure, now_ns);
        if (!is_wanted && closed_ns == events->closed_ns)
                return;

        if (is_wanted)
                census_take(&census);
        bool saw_close = has_unread_closes(events);
        FOREACH_ARRAY(each, events->subscriptions, events->subscription_count)
                if (tenure_wants_census(&(*each)->tenure, now_ns))
                        tenure_judge(&(*each)->tenure, &census, saw_close, now_ns);
        cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
        events->next_census_ns = now_ns + MAX(cpu_ns * REST_PER_CENSUS, MIN_CENSUS_REST_NS);
}

/* Only one at a time, so that the rings are read between the grace periods. */
static void let_go_of_one(UserEvents *events) {
        FOREACH_ARRAY(each, events->subscriptions, events->subscription_count)
                if ((*each)->tenure.state == TENURE_ENDING) {
                        close(TAKE_FD((*each)->hold_fd));
                        event_rings_detach_tag(&events->rings, (*each)->tag);
                        tenure_note_let_go(&(*each)->tenure, clock_now_ns(CLOCK_MONOTONIC));
                        return;
                }
}

static void take_back_survivors(UserEvents *events, int64_t now_ns) {
        for (size_t i = events->subscription_count; i-- > 0;) {
                if (!tenure_is_over(&events->subscriptions[i]->tenure, now_ns))
                        continue;

                _cleanup_(subscription_freep) Subscription *old = events->subscriptions[i];
                events->subscriptions[i] = events->subscriptions[--events->subscription_count];
                if (!old->tenure.ended_by_doubt)
                        events->closed_ns = clock_now_ns(CLOCK_MONOTONIC); /* the daemon's own */
                (void) subscribe(events, old->path, !old->tenure.ended_by_doubt);
        }
}

static int64_t next_review_ns(const UserEvents *events) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        int64_t time_ns = has_unread_closes(events) ? MAX(now_ns, events->next_census_ns) : INT64_MAX;

        FOREACH_ARRAY(each, events->subscriptions, events->subscription_count)
                time_ns = MIN(time_ns, tenure_next_ns(&(*each)->tenure, now_ns, events->next_census_ns));
        return time_ns;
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
                int r = subscribe(events, *path, true);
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
                int r = fd < 0 ? fd : subscribe(events, path, false);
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

        event_rings_detach_cgroup(&events->rings, id);
        targets_remove_cgroup(&events->targets, id);
}

static void observe(Feed *base, const Record *record) {
        UserEvents *events = (UserEvents *) base;

        targets_observe(&events->targets, record);
        if (record->kind == RECORD_EXEC)
                (void) ARRAY_APPEND(&events->execs, (ThreadChange){ record->time_ns, record->pid });
}

/* After the rings were read, which may hold what the program before the exec wrote. */
static void settle_execs(UserEvents *events) {
        ARRAY_FOREACH(exec, &events->execs)
                FOREACH_ARRAY(each, events->subscriptions, events->subscription_count)
                        if (exec->time_ns > (*each)->attached_ns)
                                producers_note_exec(&(*each)->tenure.producers, exec->pid, exec->time_ns);
        events->execs.count = 0;
}

/* A thread inherits only what its parent had when it started. */
static void on_thread_started(uint32_t tid, int64_t time_ns, void *userdata) {
        UserEvents *events = userdata;

        for (size_t i = 0; i < events->subscription_count; i++)
                if (time_ns <= events->subscriptions[i]->attached_ns)
                        (void) attach(&(PerfTarget){ .tid = tid },
                                      &(Attaching){ events, events->subscriptions[i] });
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

static Subscription *find_subscription(const UserEvents *events, uint64_t tag) {
        FOREACH_ARRAY(each, events->subscriptions, events->subscription_count)
                if ((*each)->tag == tag)
                        return *each;
        return NULL;
}

static void take_event(PerfSample *sample, uint64_t tag, void *userdata) {
        UserEvents *events = userdata;
        const RecordSink *sink = events->sink;

        cursor_skip(&sample->raw, FORMAT_COMMON_BYTES);
        const RawEvent raw = { sample->pid, sample->tid, sample->time_ns,
                               cursor_bytes(&sample->raw, cursor_remaining(&sample->raw)) };
        events->work_left -= 1 + (int64_t) (raw.bytes.size / BYTES_PER_WORK);
        if (is_copy(&events->last_write, sample, raw.bytes, tag))
                return;

        Subscription *subscription = find_subscription(events, tag);
        if (subscription && subscription->tenure.state != TENURE_FOR_GOOD)
                producers_note_write(&subscription->tenure.producers, raw.pid, raw.time_ns);

        DecodedEvent event = { 0 };
        int r = subscription ? decode(events, subscription, &raw, &event) : -ENOENT;
        if (r > 0 && record_sink_admits_event(sink, raw.pid, event.type, raw.time_ns)) {
                sample->sample.subject =
                        (SampleSubject){ SUBJECT_EVENT, .event_type = event.type, .payload = event.payload };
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
        sink->losses->by_reason[was_resting ? LOSS_FLOOD : LOSS_RING_FULL].other_records += lost;

        if (events->work_left < 0 && event_rings_pause_busy(&events->rings))
                events->rest_ends_ns =
                        now_ns + MAX(REST_NS, -events->work_left * (NS_PER_SEC / WORK_PER_SEC));
}

static void set_timer(UserEvents *events) {
        int64_t own_ns = MIN(events->rest_ends_ns, next_review_ns(events));
        int64_t time_ns =
                MIN(own_ns, events->globs.count > 0 ? lookout_next_ns(&events->lookout) : INT64_MAX);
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
        struct epoll_event edges[5];

        (void) epoll_wait(base->fd, edges, ELEMENTSOF(edges), 0);
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        read_rings(events, sink, now_ns);
        targets_settle(&events->targets, now_ns, on_thread_started, events);
        settle_execs(events);
        take_back_survivors(events, now_ns);
        if (events->globs.count > 0 && lookout_is_due(&events->lookout, now_ns))
                (void) look_for_tracepoints(events);
        review_producers(events, now_ns);
        let_go_of_one(events);
        set_timer(events);
}

static void prepare_flush(Feed *base, bool for_reader) {
        UserEvents *events = (UserEvents *) base;

        if (events->rest_ends_ns != INT64_MAX)
                perf_stream_recount_losses(events->rings.brief);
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
        size_t ring_bytes = memory_ring_bytes(sampling->max_memory_bytes, cpus->count, MIN_EVENT_RINGS_BYTES,
                                              MAX_EVENT_RINGS_BYTES);

        int r = event_rings_init(&events->rings, cpus, ring_bytes);
        if (r < 0)
                return perf_error(error, r);
        events->base.buffer_bytes = event_rings_buffer_bytes(&events->rings);

        events->base.fd = epoll_create1(EPOLL_CLOEXEC);
        events->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
        if (events->base.fd < 0 || events->timer_fd < 0)
                return negative_errno();
        if (events->globs.count > 0) {
                lookout_init(&events->lookout);
                events->closes_fd = census_watch_closes();
                if (events->closes_fd < 0)
                        return error_set(error, events->closes_fd,
                                         "user events cannot be recorded, as user_events_data cannot be "
                                         "watched: %m. Raise the sysctl fs.inotify.max_user_instances.");
                if ((r = watch(events, events->closes_fd)) < 0)
                        return r;
        }
        if ((r = watch(events, events->timer_fd)) < 0 ||
            (r = watch(events, perf_stream_fd(events->rings.brief))) < 0 ||
            (r = watch(events, perf_stream_fd(events->rings.full))) < 0)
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
                .max_perf_events = descriptors.rlim_cur / DESCRIPTOR_SHARE,
                .targets.whole_host = options->sampling->whole_host,
                .lookout.fd = -1,
                .timer_fd = -1,
                .closes_fd = -1,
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

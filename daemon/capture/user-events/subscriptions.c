#include "daemon/capture/user-events/subscriptions.h"

#include <stdio.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "common/base/clock.h"
#include "daemon/capture/user-events/tenure.h"
#include "daemon/capture/user-events/tracefs.h"

/* The rest of the descriptors are for mapped files and clients. */
#define DESCRIPTOR_SHARE 4

/* Searching for producers takes at most one part in this many of a CPU. */
#define REST_PER_CENSUS 50
#define MIN_CENSUS_REST_NS (10 * NS_PER_MS)

struct Subscription {
        char *path;
        uint64_t id, tag;
        int hold_fd; /* -1 if it could not be opened, or was let go of */
        int64_t attached_ns;
        bool is_decoders;
        size_t decoder_index;
        Tracepoint tracepoint;
        Tenure tenure;
};

typedef struct Attaching {
        Subscriptions *set;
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

void subscriptions_init(Subscriptions *set, EventRings *rings, EventDecoder *decoder, bool whole_host) {
        struct rlimit descriptors = { 0 };

        (void) getrlimit(RLIMIT_NOFILE, &descriptors);
        *set = (Subscriptions){ .decoder = decoder,
                                .rings = rings,
                                .max_perf_events = descriptors.rlim_cur / DESCRIPTOR_SHARE,
                                .targets.whole_host = whole_host,
                                .lookout.fd = -1,
                                .closes_fd = -1 };
}

void subscriptions_deinit(Subscriptions *set) {
        FOREACH_ARRAY(subscription, set->items, set->count)
                subscription_free(*subscription);
        translator_deinit(&set->translator);
        targets_deinit(&set->targets);
        lookout_deinit(&set->lookout);
        text_list_clear(&set->globs);
        ARRAY_DEINIT(&set->execs);
        closep(&set->closes_fd);
}

int subscriptions_watch_for(Subscriptions *set, const TextList *globs, Error *error) {
        if (globs->count == 0)
                return 0;

        lookout_init(&set->lookout);
        set->closes_fd = tracefs_watch_data(IN_CLOSE);
        if (set->closes_fd < 0)
                return error_set(error, set->closes_fd,
                                 "user events cannot be recorded, as user_events_data cannot be watched: %m. "
                                 "Raise the sysctl fs.inotify.max_user_instances.");
        return text_list_extend(&set->globs, globs);
}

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
        Subscriptions *set = attaching->set;
        const Subscription *subscription = attaching->subscription;
        if (subscription->hold_fd < 0)
                return 0;

        PerfTarget tagged = *target;
        tagged.tag = subscription->tag;

        int r = event_rings_event_count(set->rings) < set->max_perf_events
                        ? event_rings_attach(set->rings, subscription->id, &tagged)
                        : -EMFILE;
        if (r == -ESRCH || (r == -ENOENT && target->cgroup_id != 0)) /* it is gone */
                return 0;
        return r < 0 ? explain(&set->failure, subscription->path, r) : 0;
}

static int attach_all(const PerfTarget *target, void *userdata) {
        Subscriptions *set = userdata;

        for (size_t i = 0; i < set->count; i++) {
                int r = attach(target, &(Attaching){ .set = set, .subscription = set->items[i] });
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
        r = tracefs_read_id(subscription->path, &id_when_held);
        if (r < 0)
                return r;
        if (id_when_held != subscription->id)
                return -ENOENT;
        if (fd < 0)
                return fd;
        r = tracefs_read_format(subscription->path, &format_text);
        if (r < 0)
                return r;
        r = tracepoint_init(&subscription->tracepoint, subscription->path, format_text);
        if (r < 0)
                return r;
        subscription->hold_fd = TAKE_FD(fd);
        return 0;
}

static bool has_unread_closes(const Subscriptions *set) {
        int waiting_bytes = 0;
        return set->closes_fd >= 0 && ioctl(set->closes_fd, FIONREAD, &waiting_bytes) == 0 &&
               waiting_bytes > 0;
}

/* While a notice lies unread, further closes merge with it and wake nobody. */
static void read_closes(Subscriptions *set, int64_t now_ns) {
        uint8_t notices[64 * sizeof(struct inotify_event)];

        if (set->closes_fd < 0 || read(set->closes_fd, notices, sizeof notices) <= 0)
                return;
        set->closed_ns = now_ns;
        FOREACH_ARRAY(each, set->items, set->count)
                tenure_note_close(&(*each)->tenure);
}

/* Formats can share the name of a multi-format event, and an EventHeader tracepoint's fields never change. */
static bool can_lock_out(const Subscription *subscription) {
        return subscription->hold_fd >= 0 && subscription->tracepoint.kind != TRACEPOINT_EVENT_HEADER &&
               startswith(subscription->path, TRACEFS_PLAIN_GROUP) &&
               !startswith(subscription->path, TRACEFS_PLAIN_GROUP DECODER_NAME_PREFIX);
}

/* One that fails is kept all the same, so that it is not tried at each look. */
static int subscribe(Subscriptions *set, const char *path, bool may_doubt) {
        if (set->count == MAX_TRACEPOINTS)
                return explain(&set->failure, path, -ENOSPC);

        _cleanup_(subscription_freep) Subscription *owned = malloc(sizeof *owned);
        Subscription *subscription = owned;
        if (!subscription)
                return -ENOMEM;
        *subscription = (Subscription){ .path = strdup(path), .tag = ++set->last_tag, .hold_fd = -1 };

        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        read_closes(set, now_ns);
        int r = !subscription->path                               ? -ENOMEM
                : type_table_is_exhausted(&set->translator.types) ? -EOVERFLOW
                                                                  : hold(subscription);
        if (r == -ENOENT || r == -ENOMEM)
                return r;

        set->items[set->count++] = TAKE_PTR(owned);
        r = r < 0 ? explain(&set->failure, path, r)
                  : targets_visit(&set->targets, attach,
                                  &(Attaching){ .set = set, .subscription = subscription });
        subscription->attached_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (can_lock_out(subscription))
                tenure_begin(&subscription->tenure, now_ns, may_doubt ? set->closed_ns : 0);
        return r;
}

static void review_producers(Subscriptions *set, int64_t now_ns) {
        _cleanup_(census_deinit) Census census = { 0 };
        bool is_wanted = false;
        if (now_ns < set->next_census_ns)
                return;

        int64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID), closed_ns = set->closed_ns;
        read_closes(set, now_ns);
        FOREACH_ARRAY(each, set->items, set->count)
                is_wanted |= tenure_wants_census(&(*each)->tenure, now_ns);
        if (!is_wanted && closed_ns == set->closed_ns)
                return;

        if (is_wanted)
                census_take(&census, &set->targets);
        bool saw_close = has_unread_closes(set);
        FOREACH_ARRAY(each, set->items, set->count)
                if (tenure_wants_census(&(*each)->tenure, now_ns))
                        tenure_judge(&(*each)->tenure, &census, saw_close, now_ns);
        cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
        set->next_census_ns = now_ns + MAX(cpu_ns * REST_PER_CENSUS, MIN_CENSUS_REST_NS);
}

/* Only one at a time, so that the rings are read between the grace periods. */
static void let_go_of_one(Subscriptions *set) {
        FOREACH_ARRAY(each, set->items, set->count)
                if ((*each)->tenure.state == TENURE_ENDING) {
                        close(TAKE_FD((*each)->hold_fd));
                        event_rings_detach_tag(set->rings, (*each)->tag);
                        tenure_note_let_go(&(*each)->tenure, clock_now_ns(CLOCK_MONOTONIC));
                        return;
                }
}

static void take_back_survivors(Subscriptions *set, int64_t now_ns) {
        for (size_t i = set->count; i-- > 0;) {
                if (!tenure_is_over(&set->items[i]->tenure, now_ns))
                        continue;

                _cleanup_(subscription_freep) Subscription *old = set->items[i];
                set->items[i] = set->items[--set->count];
                if (!old->tenure.ended_by_doubt)
                        set->closed_ns = clock_now_ns(CLOCK_MONOTONIC); /* the daemon's own */
                (void) subscribe(set, old->path, !old->tenure.ended_by_doubt);
        }
}

typedef struct Look {
        Subscriptions *set;
        TextList found;
} Look;

static int consider(const char *path, void *userdata) {
        Look *look = userdata;
        const Subscriptions *set = look->set;

        if (look->found.count + set->count > MAX_TRACEPOINTS || !tracepoint_matches(path, &set->globs))
                return 0;
        FOREACH_ARRAY(subscription, set->items, set->count)
                if (streq((*subscription)->path, path))
                        return 0;
        return startswith(path, TRACEFS_PLAIN_GROUP DECODER_NAME_PREFIX) ? 0
                                                                         : text_list_add(&look->found, path);
}

int subscriptions_look(Subscriptions *set) {
        Look look = { .set = set };
        int64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);

        int result = tracefs_list(consider, &look);
        if (result < 0)
                result = error_set(&set->failure, result, "cannot read the user events in tracefs: %m.");
        cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;

        ARRAY_FOREACH(path, &look.found) {
                int r = subscribe(set, *path, true);
                result = r < 0 && r != -ENOENT ? r : result;
        }
        text_list_clear(&look.found);
        lookout_note_look(&set->lookout, clock_now_ns(CLOCK_MONOTONIC), cpu_ns);
        return result;
}

int subscriptions_add_decoders(Subscriptions *set) {
        const EventDecoder *decoder = set->decoder;

        for (size_t i = 0; i < decoder->name_count; i++) {
                char path[sizeof TRACEFS_PLAIN_GROUP + NAME_MAX];
                _cleanup_close_ int fd = tracefs_register(decoder->names[i], decoder->fields);

                (void) snprintf(path, sizeof path, TRACEFS_PLAIN_GROUP "%s", decoder->names[i]);
                int r = fd < 0 ? fd : subscribe(set, path, false);
                if (r < 0)
                        return r;
                set->items[set->count - 1]->is_decoders = true;
                set->items[set->count - 1]->decoder_index = i;
        }
        return 0;
}

int subscriptions_add_process(Subscriptions *set, uint32_t pid, Error *error) {
        int r = targets_add_process(&set->targets, pid, attach_all, set);
        if (r >= 0 || r == -ENOMEM)
                return r;
        if (set->globs.count > 0)
                return error_set(error, r, "%s", error_text(&set->failure, r));
        set->decoder->is_recorded = false;
        set->failure.message[0] = 0;
        return 0;
}

int subscriptions_add_cgroup(Subscriptions *set, uint64_t id, int dir_fd) {
        int r = targets_add_cgroup(&set->targets, id, dir_fd, attach_all, set);
        return set->failure.message[0] ? 0 : r;
}

void subscriptions_remove_cgroup(Subscriptions *set, uint64_t id) {
        event_rings_detach_cgroup(set->rings, id);
        targets_remove_cgroup(&set->targets, id);
}

void subscriptions_observe(Subscriptions *set, const CapturedRecord *record) {
        targets_observe(&set->targets, record);
        if (record->kind == RECORD_EXEC)
                (void) ARRAY_APPEND(&set->execs,
                                    (ThreadChange){ .time_ns = record->time_ns, .pid = record->pid });
}

/* After the rings were read, which may hold what the program before the exec wrote. */
static void settle_execs(Subscriptions *set) {
        ARRAY_FOREACH(exec, &set->execs)
                FOREACH_ARRAY(each, set->items, set->count)
                        if (exec->time_ns > (*each)->attached_ns)
                                producers_note_exec(&(*each)->tenure.producers, exec->pid, exec->time_ns);
        set->execs.count = 0;
}

/* A thread inherits only what its parent had when it started. */
static void on_thread_started(uint32_t tid, int64_t time_ns, void *userdata) {
        Subscriptions *set = userdata;

        for (size_t i = 0; i < set->count; i++)
                if (time_ns <= set->items[i]->attached_ns)
                        (void) attach(&(PerfTarget){ .tid = tid },
                                      &(Attaching){ .set = set, .subscription = set->items[i] });
}

size_t subscriptions_tend(Subscriptions *set, int64_t now_ns) {
        uint64_t tag_before = set->last_tag;
        size_t taken = 0;

        targets_settle(&set->targets, now_ns, on_thread_started, set);
        settle_execs(set);
        take_back_survivors(set, now_ns);
        if (set->globs.count > 0 && lookout_is_due(&set->lookout, now_ns))
                (void) subscriptions_look(set);
        review_producers(set, now_ns);
        let_go_of_one(set);

        FOREACH_ARRAY(each, set->items, set->count)
                taken += (*each)->tag > tag_before;
        return taken;
}

int64_t subscriptions_next_ns(const Subscriptions *set) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        int64_t time_ns = has_unread_closes(set) ? MAX(now_ns, set->next_census_ns) : INT64_MAX;

        FOREACH_ARRAY(each, set->items, set->count)
                time_ns = MIN(time_ns, tenure_next_ns(&(*each)->tenure, now_ns, set->next_census_ns));
        return set->globs.count > 0 ? MIN(time_ns, lookout_next_ns(&set->lookout)) : time_ns;
}

static Subscription *find_subscription(const Subscriptions *set, uint64_t tag) {
        FOREACH_ARRAY(each, set->items, set->count)
                if ((*each)->tag == tag)
                        return *each;
        return NULL;
}

int subscriptions_decode(Subscriptions *set, uint64_t tag, const RawEvent *raw, DecodedEvent *ret) {
        Subscription *subscription = find_subscription(set, tag);
        if (!subscription)
                return -ENOENT;

        if (subscription->tenure.state != TENURE_FOR_GOOD)
                producers_note_write(&subscription->tenure.producers, raw->pid, raw->time_ns);
        if (subscription->is_decoders)
                return set->decoder->decode(set->decoder->userdata, subscription->decoder_index, raw, ret);

        int r = tracepoint_translate(&subscription->tracepoint, &set->translator, raw->bytes, ret);
        return r < 0 ? r : 1;
}

const char *subscriptions_note(const Subscriptions *set) {
        bool has_match = set->globs.count == 0;

        if (set->failure.message[0])
                return set->failure.message;
        FOREACH_ARRAY(subscription, set->items, set->count)
                has_match |= !(*subscription)->is_decoders;
        return has_match ? NULL
                         : "no user event with such a name is registered now. Each is recorded as soon as it "
                           "is; `tracectl events --list` shows those that are.";
}

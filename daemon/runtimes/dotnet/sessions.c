#include "daemon/runtimes/dotnet/sessions.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "daemon/base/debug-log.h"
#include "daemon/runtimes/dotnet/ipc.h"
#include "relay/client.h"

/* A runtime has started once it maps an assembly. A single-file app maps none, and gets this long. */
#define STARTUP_NS (400 * NS_PER_MS)
/* A socket that is not there is looked for again after this part of the process's age. */
#define AGE_PER_PAUSE 4
#define MIN_SEARCH_PAUSE_NS (10 * NS_PER_MS)
/* After any other failure, the pause doubles from the one to the other. */
#define MIN_PAUSE_NS NS_PER_SEC
#define MAX_PAUSE_NS (60 * NS_PER_SEC)
/* Only then is a runtime that is starting, or has not answered, worth a note. */
#define NOTE_AFTER_NS (2 * NS_PER_SEC)
/* The runtime walks no deeper. */
#define RUNTIME_MAX_FRAMES 100
/* A stream that is behind, as after the daemon was stopped, holds the store back for so long at a time. */
#define MAX_CATCH_UP_NS (2 * NS_PER_SEC)
/* The daemon looks more often than this, unless it is stopped. */
#define MAX_LOOK_INTERVAL_NS NS_PER_SEC
/* The kernel cuts a process's start down to such a tick. */
#define START_TICK_NS (10 * NS_PER_MS)

void event_sessions_lose(const EventSessions *all, LossReason reason, uint64_t count) {
        all->base.sink.losses->by_reason[reason].other_records += count;
}

static void count_gap(EventSession *session, LossReason reason) {
        if (session->all->topic->counts_gaps)
                event_sessions_lose(session->all, reason, !TAKE_GENERIC(session->is_gap_counted, true));
}

void event_sessions_push(EventSessions *all, RecordQueue *queue, const CapturedRecord *header,
                         const CapturedSample *sample) {
        CapturedRecord *record = record_new_sample(sample);
        if (record) {
                record->pid = header->pid;
                record->tid = header->tid;
                record->cpu = header->cpu;
                record->time_ns = header->time_ns;
                record->sample.is_unwound = true;
        }
        if (record_queue_push(queue, record) < 0)
                event_sessions_lose(all, LOSS_NO_MEMORY, 1);
}

UserContext event_session_stack(const NettraceV4Event *event) {
        if (!event->stack)
                return (UserContext){ 0 };
        return (UserContext){ .chain = event->stack->frames,
                              .chain_count = MIN(event->stack->frame_count, (size_t) RUNTIME_MAX_FRAMES),
                              .chain_cut = event->stack->frame_count >= RUNTIME_MAX_FRAMES };
}

static void free_events(RuntimeEvents *base) {
        EventSessions *all = (EventSessions *) base;

        if (all->topic->deinit)
                all->topic->deinit(all);
        record_queue_deinit(&all->streamed);
        id_map_deinit(&all->by_pid);
        free(all);
}

static void drain(RuntimeEvents *base, int64_t until_ns, RecordQueue *late) {
        EventSessions *all = (EventSessions *) base;

        if (all->topic->after_capture)
                all->topic->after_capture(all);
        record_queue_sort_by_time(&all->streamed);
        while (record_queue_peek(&all->streamed, until_ns))
                if (record_queue_push(late, record_queue_pop(&all->streamed)) < 0)
                        event_sessions_lose(all, LOSS_NO_MEMORY, 1);
}

static bool is_starting(const EventSession *session) {
        return session->channel && !session->replied;
}

static bool has_stream(const EventSession *session) {
        return session->channel && !session->by_tracepoints;
}

static bool any_session(const EventSessions *all, bool (*test)(const EventSession *session)) {
        ID_MAP_FOREACH(entry, &all->by_pid)
                if (test(entry->pointer))
                        return true;
        return false;
}

static bool are(const RuntimeEvents *base, EventsState state) {
        const EventSessions *all = (const EventSessions *) base;

        if (state == EVENTS_WAITING)
                return all->streamed.size_bytes > 0;
        return any_session(all, state == EVENTS_STARTING ? is_starting : has_stream);
}

static int64_t complete_until(RuntimeEvents *base, int64_t now_ns) {
        EventSessions *all = (EventSessions *) base;
        int64_t due_ns = now_ns - RUNTIME_EVENTS_DELAY_NS, complete_ns = due_ns;

        ID_MAP_FOREACH(entry, &all->by_pid) {
                const EventSession *session = entry->pointer;
                if (has_stream(session) && session->late_read_ns > due_ns)
                        complete_ns = MIN(complete_ns, session->late_event_ns);
        }
        if (all->behind_ns != 0)
                all->catch_up_ns += MIN(now_ns - all->behind_ns, MAX_LOOK_INTERVAL_NS);
        all->behind_ns = now_ns;
        if (complete_ns < due_ns && all->catch_up_ns <= MAX_CATCH_UP_NS)
                return complete_ns;

        all->behind_ns = all->catch_up_ns = 0;
        return due_ns;
}

static void end_streams(RuntimeEvents *base) {
        EventSessions *all = (EventSessions *) base;

        all->ending = true;
        ID_MAP_FOREACH(entry, &all->by_pid) {
                EventSession *session = entry->pointer;
                if (is_starting(session))
                        dotnet_channel_free(TAKE_PTR(session->channel));
                else if (has_stream(session))
                        dotnet_channel_stop_session(session->channel);
        }
}

static const char *explain(const EventSession *session, int64_t now_ns) {
        if (session->over || now_ns - session->source.target.start_ns < NOTE_AFTER_NS)
                return NULL;
        if (is_starting(session) && now_ns - session->asked_ns > NOTE_AFTER_NS)
                return "the .NET runtime has not answered: it is stopped or hung";
        if (session->failure == -ENOTRECOVERABLE)
                return "the .NET app does not ignore SIGPIPE, so attaching could end it";
        if (session->failure == -EDQUOT)
                return "the .NET runtime sent more than can be read, so its session is ended for a while";
        if (session->failure < 0)
                return dotnet_explain_failure(session->failure);
        return session->all->topic->explain ? session->all->topic->explain(session, now_ns) : NULL;
}

static const char *note(RuntimeEvents *base) {
        EventSessions *all = (EventSessions *) base;
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        ID_MAP_FOREACH(entry, &all->by_pid) {
                const EventSession *session = entry->pointer;
                const char *cause = explain(session, now_ns);
                if (cause) {
                        error_format(&all->note, "the %s of process %" PRIu64 " are not recorded: %s%s.",
                                     all->topic->noun, entry->key, cause,
                                     session->failure == -EDQUOT ? all->topic->remedy : "");
                        return all->note.message;
                }
        }
        return NULL;
}

static const EventHooks hooks = {
        .free = free_events,
        .are = are,
        .drain = drain,
        .complete_ns = complete_until,
        .end_streams = end_streams,
        .note = note,
};

EventSessions *event_sessions_new(const EventTopic *topic, size_t size_bytes) {
        EventSessions *all = calloc(1, size_bytes);
        if (all)
                *all = (EventSessions){ .base.hooks = &hooks,
                                        .topic = topic,
                                        .cpu_count = (uint32_t) MAX(sysconf(_SC_NPROCESSORS_ONLN), 1),
                                        .opened_ns = clock_now_ns(CLOCK_MONOTONIC) };
        return all;
}

static void note_lateness(EventSession *session, int64_t event_ns, int64_t now_ns) {
        bool is_late = event_ns < now_ns - RUNTIME_EVENTS_DELAY_NS;

        session->late_event_ns = is_late ? event_ns : 0;
        session->late_read_ns = is_late ? now_ns : 0;
}

static void take_stream_event(EventSession *session, const NettraceV4Event *event) {
        const Target *target = &session->source.target;

        /* The runtime's clock is the monotonic one of its time namespace. */
        int64_t time_ns = (int64_t) (event->row->timestamp - (uint64_t) target->clock_offsets.monotonic_ns);
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        const CapturedRecord header = {
                .pid = target->pid,
                .tid = thread_ids_find(&session->threads, target, event->row->thread),
                .cpu = event->row->cpu < session->all->cpu_count ? event->row->cpu : 0,
                .time_ns = MIN(MAX(time_ns, session->asked_ns), now_ns),
        };
        note_lateness(session, header.time_ns, now_ns);
        session->all->topic->take(session, event, &header);
}

static int start_session(EventSession *session, int64_t now_ns) {
        _cleanup_(buffer_deinit) Buffer request = { 0 };

        session->all->topic->request(session, &request);
        session->replied = false;
        session->lost_count = 0;
        session->asked_ns = now_ns;
        session->channel =
                dotnet_channel_new(&session->source, &request,
                                   session->by_tracepoints ? DOTNET_FOR_TRACEPOINTS : DOTNET_FOR_EVENTS);
        return session->channel ? 0 : -ENOMEM;
}

static int read_session(EventSession *session) {
        for (NettraceV4Event event;;) {
                int r = dotnet_channel_next(session->channel, &event);
                if (r == DOTNET_REPLY) {
                        session->replied = true;
                        session->is_gap_counted = false;
                        session->failure = 0;
                        log_process(session->source.target.pid, "its .NET events come %s",
                                    session->by_tracepoints ? "through tracepoints" : "on a stream");
                } else if (r == DOTNET_EVENT) {
                        if (!session->by_tracepoints)
                                take_stream_event(session, &event);
                } else {
                        uint64_t lost_count = dotnet_channel_lost_events(session->channel);
                        event_sessions_lose(session->all, LOSS_RUNTIME_DROPPED,
                                            lost_count - TAKE_GENERIC(session->lost_count, lost_count));
                        /* With no end mark, the app was killed, and took its last events along. */
                        if (r == -ECONNRESET && session->replied && !session->by_tracepoints)
                                count_gap(session, LOSS_STREAM_CUT);
                        return r == DOTNET_END ? -ECONNRESET : r;
                }
        }
}

/* Returns whether there is an older way to ask. */
static bool fall_back(EventSession *session, int error) {
        if (session->by_tracepoints && (error == -EOPNOTSUPP || error == -EREMOTEIO || error == -ENODEV))
                session->by_tracepoints = false;
        else if (error == -EOPNOTSUPP && session->start_version > 1)
                session->start_version--;
        else
                return false;
        return true;
}

static void plan_next_try(EventSession *session, int error, int64_t now_ns) {
        int64_t age_ns = now_ns - session->source.target.start_ns;

        if (session->replied &&
            (error == RELAY_HAS_CUT || error == -EDQUOT || error == -EBADMSG || error == RELAY_FEARS_SIGPIPE))
                count_gap(session, LOSS_STREAM_CUT);
        dotnet_channel_free(TAKE_PTR(session->channel));
        log_process(session->source.target.pid, "has no session for .NET events: %s", strerror(-error));
        session->over |= error == -ESRCH;
        if (fall_back(session, error))
                return;

        if (!session->replied && !session->over)
                count_gap(session, LOSS_NOT_ENABLED);
        session->failure = error;
        if (error == -ENOENT || error == -ECONNREFUSED || error == -ENOTRECOVERABLE)
                session->pause_ns = MAX(age_ns / AGE_PER_PAUSE, MIN_SEARCH_PAUSE_NS);
        else
                session->pause_ns = MAX(2 * session->pause_ns, MIN_PAUSE_NS);
        session->pause_ns = MIN(session->pause_ns, MAX_PAUSE_NS);
        session->next_try_ns = now_ns + session->pause_ns;
}

static bool is_wanted(const EventSession *session) {
        return !session->all->topic->wants || session->all->topic->wants(session);
}

void event_session_dispatch(RuntimeSource *source) {
        EventSession *session = (EventSession *) source;
        if (!session->all)
                return;

        int r = session->channel ? read_session(session) : 0;
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (r < 0)
                plan_next_try(session, r, now_ns);
        if (session->over || session->all->ending)
                return;

        const EventTopic *topic = session->all->topic;
        if (topic->tend && session->channel && session->replied && topic->tend(session, now_ns))
                dotnet_channel_free(TAKE_PTR(session->channel));
        if (session->channel)
                return;
        if (now_ns >= session->next_try_ns && !is_wanted(session)) {
                session->failure = 0;
                session->next_try_ns = now_ns + MIN_PAUSE_NS;
        }
        r = now_ns >= session->next_try_ns ? start_session(session, now_ns) : 0;
        if (r < 0)
                plan_next_try(session, r, now_ns);
        if (!session->channel)
                source_wake_at(source, session->next_try_ns);
}

static EventSessions *find_sessions(const RuntimeSource *source) {
        RuntimeEvents *found = runtime_events_find(source->host->events, &hooks);

        while (found && ((EventSessions *) found)->topic->row != source->kind)
                found = runtime_events_find(found->next, &hooks);
        return (EventSessions *) found;
}

void event_session_open(RuntimeSource *source, const Clue *clue) {
        EventSession *session = (EventSession *) source;
        EventSessions *all = find_sessions(source);
        if (!all || id_map_put(&all->by_pid, source->target.pid, session) < 0)
                return;

        session->all = all;
        session->start_version = DOTNET_NEWEST_START_VERSION;
        session->by_tracepoints = all->base.decoder && all->base.decoder->is_recorded;
        session->next_try_ns = source->target.start_ns + STARTUP_NS;
        if (source->target.start_ns + START_TICK_NS > all->opened_ns && is_wanted(session))
                count_gap(session, LOSS_NOT_ENABLED);
        event_session_dispatch(source);
}

void event_session_mapped(RuntimeSource *source, const LiveMapping *mapping) {
        EventSession *session = (EventSession *) source;

        if (session->asked_ns == 0 && endswith(mapping->source->path, ".dll")) {
                session->next_try_ns = 0;
                event_session_dispatch(source);
        }
}

void event_session_observe(RuntimeSource *source, const CapturedRecord *record) {
        EventSession *session = (EventSession *) source;

        if (record->kind == RECORD_EXEC)
                session->over = true;
        else if (record->kind == RECORD_FORK && has_stream(session))
                thread_ids_meet(&session->threads, &source->target, record->tid);
}

void event_session_detach(RuntimeSource *source) {
        EventSession *session = (EventSession *) source;
        EventSessions *all = TAKE_PTR(session->all);

        dotnet_channel_free(TAKE_PTR(session->channel));
        if (all && id_map_get(&all->by_pid, source->target.pid) == session)
                id_map_remove(&all->by_pid, source->target.pid);
}

void event_session_deinit(RuntimeSource *source) {
        thread_ids_deinit(&((EventSession *) source)->threads);
}

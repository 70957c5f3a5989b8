/* Records the events of the .NET runtimes in scope, each through a session of its own. A runtime writes them
 * to tracepoints if it and the kernel can, and else to a stream, on which they come late. */

#include <inttypes.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/nettrace/dotnet-code.h"
#include "daemon/base/debug-log.h"
#include "daemon/runtimes/dotnet/channel.h"
#include "daemon/runtimes/dotnet/ipc.h"
#include "daemon/runtimes/dotnet/types.h"
#include "daemon/runtimes/thread-ids.h"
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
#define TRACEPOINT_NAME_BYTES 48

typedef struct DotnetEvents {
        RuntimeEvents base;
        DotnetProviders providers;
        char tracepoint_names[DOTNET_MAX_PROVIDERS][TRACEPOINT_NAME_BYTES];
        const char *tracepoints[DOTNET_MAX_PROVIDERS];
        EventDecoder decoder;
        RecordQueue streamed;
        IdMap sessions; /* by pid */
        uint32_t cpu_count;
        int64_t opened_ns;
        bool has_stand_ins; /* among the types in the sink */
        bool ending;
        int64_t behind_ns;   /* when a stream was last seen to be; 0 once none is */
        int64_t catch_up_ns; /* how long that has lasted */
        Error note;
} DotnetEvents;

typedef struct Session {
        RuntimeSource source;
        DotnetEvents *events;
        DotnetChannel *channel;
        DotnetTypes types;
        ThreadIds threads;
        unsigned start_version;
        bool by_tracepoints, replied;
        bool is_gap_counted; /* that lasts until the next reply */
        bool over;           /* there will be no other attempt */
        int failure;
        int64_t next_try_ns, pause_ns, asked_ns;
        int64_t late_event_ns, late_read_ns; /* of its latest event if that came late; else 0 */
        uint64_t lost_count;
} Session;

static void lose(const DotnetEvents *events, LossReason reason, uint64_t count) {
        events->base.sink.losses->by_reason[reason].other_records += count;
}

static void count_gap(Session *session, LossReason reason) {
        lose(session->events, reason, !TAKE_GENERIC(session->is_gap_counted, true));
}

/* `header` says who, when and where. */
static void add_record(DotnetEvents *events, RecordQueue *queue, const CapturedRecord *header, DotnetUse use,
                       CapturedSample sample) {
        Cursor method = cursor_make(sample.subject.payload.data, sample.subject.payload.size, 0);
        uint64_t as_return_address = dotnet_read_method(&method).start + 1;

        sample.is_unwound = true;
        if (use == DOTNET_USE_WITH_CODE && !method.failed)
                sample.user = (UserContext){ .chain = &as_return_address, .chain_count = 1 };
        if (!record_sink_admits_event(&events->base.sink, header->pid, sample.subject.event_type,
                                      header->time_ns))
                return;

        CapturedRecord *record = record_new_sample(&sample);
        if (record) {
                record->pid = header->pid;
                record->tid = header->tid;
                record->cpu = header->cpu;
                record->time_ns = header->time_ns;
        }
        if (record_queue_push(queue, record) < 0)
                lose(events, LOSS_NO_MEMORY, 1);
}

static int decode(void *userdata, size_t index, const RawEvent *raw, DecodedEvent *ret) {
        DotnetEvents *events = userdata;
        const DotnetProvider *provider = &events->providers.items[index];
        Session *session = id_map_get(&events->sessions, raw->pid);
        if (!session || !session->by_tracepoints)
                return 0;

        DotnetTracepointEvent event;
        int r = dotnet_read_tracepoint_event(raw->bytes, &event);
        DotnetUse use = r < 0 ? DOTNET_USE_NONE : dotnet_provider_use(provider, event.id);
        if (use == DOTNET_USE_NONE)
                return r;
        r = dotnet_types_of_tracepoint_event(&session->types, index, provider->name, &event, &ret->type);
        if (r < 0)
                return r;

        events->has_stand_ins |= r > 0;
        ret->payload = event.payload;
        if (use == DOTNET_USE_WITH_STACK)
                return 1;
        add_record(events, events->base.sink.queue,
                   &(CapturedRecord){ .pid = raw->pid, .tid = raw->tid, .time_ns = raw->time_ns }, use,
                   (CapturedSample){ .subject = { .kind = SUBJECT_EVENT,
                                                  .event_type = ret->type,
                                                  .payload = event.payload } });
        return 0;
}

static void free_events(RuntimeEvents *base) {
        DotnetEvents *events = (DotnetEvents *) base;

        record_queue_deinit(&events->streamed);
        id_map_deinit(&events->sessions);
        free(events);
}

/* Only a type's first event describes it, and another CPU's ring may have been read before that one's. */
static void replace_stand_in(const DotnetEvents *events, CapturedRecord *record) {
        const Session *session = id_map_get(&events->sessions, record->pid);
        if (!session || record->kind != RECORD_SAMPLE || record->sample.subject.kind != SUBJECT_EVENT)
                return;

        EventType **type = &record->sample.subject.event_type;
        int index = dotnet_providers_find(&events->providers, (*type)->description.provider);
        EventType *described =
                index < 0 ? NULL : dotnet_types_find_described(&session->types, (size_t) index, *type);
        if (described)
                event_type_unref(TAKE_GENERIC(*type, event_type_ref(described)));
}

static void drain(RuntimeEvents *base, int64_t until_ns, RecordQueue *late) {
        DotnetEvents *events = (DotnetEvents *) base;
        const RecordQueue *drained = events->base.sink.queue;

        if (TAKE_GENERIC(events->has_stand_ins, false))
                for (size_t i = drained->head; i < drained->records.count; i++)
                        replace_stand_in(events, drained->records.items[i]);

        record_queue_sort_by_time(&events->streamed);
        while (record_queue_peek(&events->streamed, until_ns))
                if (record_queue_push(late, record_queue_pop(&events->streamed)) < 0)
                        lose(events, LOSS_NO_MEMORY, 1);
}

static bool is_starting(const Session *session) {
        return session->channel && !session->replied;
}

static bool has_stream(const Session *session) {
        return session->channel && !session->by_tracepoints;
}

static bool any_session(const DotnetEvents *events, bool (*test)(const Session *session)) {
        ID_MAP_FOREACH(entry, &events->sessions)
                if (test(entry->pointer))
                        return true;
        return false;
}

static bool are(const RuntimeEvents *base, EventsState state) {
        const DotnetEvents *events = (const DotnetEvents *) base;

        if (state == EVENTS_WAITING)
                return events->streamed.size_bytes > 0;
        return any_session(events, state == EVENTS_STARTING ? is_starting : has_stream);
}

static int64_t complete_until(RuntimeEvents *base, int64_t now_ns) {
        DotnetEvents *events = (DotnetEvents *) base;
        int64_t due_ns = now_ns - RUNTIME_EVENTS_DELAY_NS, complete_ns = due_ns;

        ID_MAP_FOREACH(entry, &events->sessions) {
                const Session *session = entry->pointer;
                if (has_stream(session) && session->late_read_ns > due_ns)
                        complete_ns = MIN(complete_ns, session->late_event_ns);
        }
        if (events->behind_ns != 0)
                events->catch_up_ns += MIN(now_ns - events->behind_ns, MAX_LOOK_INTERVAL_NS);
        events->behind_ns = now_ns;
        if (complete_ns < due_ns && events->catch_up_ns <= MAX_CATCH_UP_NS)
                return complete_ns;

        events->behind_ns = events->catch_up_ns = 0;
        return due_ns;
}

static void end_streams(RuntimeEvents *base) {
        DotnetEvents *events = (DotnetEvents *) base;

        events->ending = true;
        ID_MAP_FOREACH(entry, &events->sessions) {
                Session *session = entry->pointer;
                if (is_starting(session))
                        dotnet_channel_free(TAKE_PTR(session->channel));
                else if (has_stream(session))
                        dotnet_channel_stop_session(session->channel);
        }
}

static const char *explain(const Session *session, int64_t now_ns) {
        if (session->over || now_ns - session->source.target.start_ns < NOTE_AFTER_NS)
                return NULL;
        if (is_starting(session) && now_ns - session->asked_ns > NOTE_AFTER_NS)
                return "the .NET runtime has not answered: it is stopped or hung";
        if (session->failure == -ENOTRECOVERABLE)
                return "the .NET app does not ignore SIGPIPE, so attaching could end it";
        if (session->failure == -EDQUOT)
                return "the .NET runtime sent more than can be read, so its session is ended for a while. "
                       "Give --dotnet fewer keywords or a lower level";
        return session->failure < 0 ? dotnet_explain_failure(session->failure) : NULL;
}

static const char *note(RuntimeEvents *base) {
        DotnetEvents *events = (DotnetEvents *) base;
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        ID_MAP_FOREACH(entry, &events->sessions) {
                const char *cause = explain(entry->pointer, now_ns);
                if (cause) {
                        error_format(&events->note, "the events of process %" PRIu64 " are not recorded: %s.",
                                     entry->key, cause);
                        return events->note.message;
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

static int open_events(const RuntimesOptions *options, Error *error, RuntimeEvents **ret) {
        if (!options->dotnet_events || options->dotnet_events->count == 0)
                return 0;

        _cleanup_free_ DotnetEvents *events = calloc(1, sizeof *events);
        int r = events ? dotnet_providers_parse(options->dotnet_events, error, &events->providers) : -ENOMEM;
        if (r < 0)
                return r;

        /* Two recordings overlap at a change of settings, and neither may hear the other's sessions. */
        uint64_t unique = hash_u64((uint64_t) clock_now_ns(CLOCK_MONOTONIC), hash_seed());
        for (size_t i = 0; i < events->providers.count; i++) {
                (void) snprintf(events->tracepoint_names[i], TRACEPOINT_NAME_BYTES,
                                DECODER_NAME_PREFIX "dotnet_%016" PRIx64 "_%u", unique, (unsigned) i);
                events->tracepoints[i] = events->tracepoint_names[i];
        }
        events->decoder = (EventDecoder){ .names = events->tracepoints,
                                          .name_count = events->providers.count,
                                          .fields = DOTNET_TRACEPOINT_FIELDS,
                                          .decode = decode,
                                          .userdata = events };
        events->base = (RuntimeEvents){ .hooks = &hooks, .decoder = &events->decoder };
        events->cpu_count = (uint32_t) MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
        events->opened_ns = clock_now_ns(CLOCK_MONOTONIC);
        *ret = &TAKE_PTR(events)->base;
        return 0;
}

static void note_lateness(Session *session, int64_t event_ns, int64_t now_ns) {
        bool is_late = event_ns < now_ns - RUNTIME_EVENTS_DELAY_NS;

        session->late_event_ns = is_late ? event_ns : 0;
        session->late_read_ns = is_late ? now_ns : 0;
}

static void take_stream_event(Session *session, const NettraceV4Event *event) {
        DotnetEvents *events = session->events;
        const Target *target = &session->source.target;
        int index = dotnet_providers_find(&events->providers, event->metadata->provider);
        DotnetUse use = index < 0 ? DOTNET_USE_NONE
                                  : dotnet_provider_use(&events->providers.items[index], event->metadata->id);
        if (use == DOTNET_USE_NONE)
                return;

        CapturedSample sample = { .subject = { .kind = SUBJECT_EVENT,
                                               .payload = { event->payload.data, event->payload.size } } };
        if (event->payload.size > NETTRACE_MAX_PAYLOAD_BYTES ||
            dotnet_types_of_stream_event(&session->types, event, &sample.subject.event_type) < 0) {
                lose(events, LOSS_RUNTIME_DROPPED, 1);
                return;
        }
        if (use == DOTNET_USE_WITH_STACK && event->stack)
                sample.user = (UserContext){
                        .chain = event->stack->frames,
                        .chain_count = MIN(event->stack->frame_count, (size_t) RUNTIME_MAX_FRAMES),
                        .chain_cut = event->stack->frame_count >= RUNTIME_MAX_FRAMES,
                };

        /* The runtime's clock is the monotonic one of its time namespace. */
        int64_t time_ns = (int64_t) (event->row->timestamp - (uint64_t) target->clock_offsets.monotonic_ns);
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        const CapturedRecord header = {
                .pid = target->pid,
                .tid = thread_ids_find(&session->threads, target, event->row->thread),
                .cpu = event->row->cpu < events->cpu_count ? event->row->cpu : 0,
                .time_ns = MIN(MAX(time_ns, session->asked_ns), now_ns),
        };
        note_lateness(session, header.time_ns, now_ns);
        add_record(events, &events->streamed, &header, use, sample);
}

static int start_session(Session *session, int64_t now_ns) {
        _cleanup_(buffer_deinit) Buffer request = { 0 };
        const DotnetEvents *events = session->events;

        if (session->by_tracepoints)
                dotnet_request_tracepoints(&request, &events->providers, events->tracepoints);
        else
                dotnet_request_events(&request, &events->providers, session->start_version);
        dotnet_types_deinit(&session->types);
        session->replied = false;
        session->lost_count = 0;
        session->asked_ns = now_ns;
        session->channel =
                dotnet_channel_new(&session->source, &request,
                                   session->by_tracepoints ? DOTNET_FOR_TRACEPOINTS : DOTNET_FOR_EVENTS);
        return session->channel ? 0 : -ENOMEM;
}

static int read_session(Session *session) {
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
                        lose(session->events, LOSS_RUNTIME_DROPPED,
                             lost_count - TAKE_GENERIC(session->lost_count, lost_count));
                        /* With no end mark, the app was killed, and took its last events along. */
                        if (r == -ECONNRESET && session->replied && !session->by_tracepoints)
                                count_gap(session, LOSS_STREAM_CUT);
                        return r == DOTNET_END ? -ECONNRESET : r;
                }
        }
}

/* Returns whether there is an older way to ask. */
static bool fall_back(Session *session, int error) {
        if (session->by_tracepoints && (error == -EOPNOTSUPP || error == -EREMOTEIO || error == -ENODEV))
                session->by_tracepoints = false;
        else if (error == -EOPNOTSUPP && session->start_version > 1)
                session->start_version--;
        else
                return false;
        return true;
}

static void plan_next_try(Session *session, int error, int64_t now_ns) {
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

static void dispatch(RuntimeSource *source) {
        Session *session = (Session *) source;
        if (!session->events)
                return;

        int r = session->channel ? read_session(session) : 0;
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (r < 0)
                plan_next_try(session, r, now_ns);
        if (session->channel || session->over || session->events->ending)
                return;
        r = now_ns >= session->next_try_ns ? start_session(session, now_ns) : 0;
        if (r < 0)
                plan_next_try(session, r, now_ns);
        if (!session->channel)
                source_wake_at(source, session->next_try_ns);
}

static void open_session(RuntimeSource *source, const Clue *clue) {
        Session *session = (Session *) source;
        DotnetEvents *events = (DotnetEvents *) runtime_events_find(source->host->events, &hooks);
        if (!events || id_map_put(&events->sessions, source->target.pid, session) < 0)
                return;

        session->events = events;
        session->start_version = DOTNET_NEWEST_START_VERSION;
        session->by_tracepoints = events->decoder.is_recorded;
        session->next_try_ns = source->target.start_ns + STARTUP_NS;
        if (source->target.start_ns + START_TICK_NS > events->opened_ns)
                count_gap(session, LOSS_NOT_ENABLED);
        dispatch(source);
}

static void mapped(RuntimeSource *source, const LiveMapping *mapping) {
        Session *session = (Session *) source;

        if (session->asked_ns == 0 && endswith(mapping->source->path, ".dll")) {
                session->next_try_ns = 0;
                dispatch(source);
        }
}

static void observe(RuntimeSource *source, const CapturedRecord *record) {
        Session *session = (Session *) source;

        if (record->kind == RECORD_EXEC)
                session->over = true;
        else if (record->kind == RECORD_FORK && has_stream(session))
                thread_ids_meet(&session->threads, &source->target, record->tid);
}

static void detach(RuntimeSource *source) {
        Session *session = (Session *) source;
        DotnetEvents *events = TAKE_PTR(session->events);

        dotnet_channel_free(TAKE_PTR(session->channel));
        if (events && id_map_get(&events->sessions, source->target.pid) == session)
                id_map_remove(&events->sessions, source->target.pid);
}

static void deinit(RuntimeSource *source) {
        dotnet_types_deinit(&((Session *) source)->types);
        thread_ids_deinit(&((Session *) source)->threads);
}

const Runtime dotnet_events_runtime = {
        .size_bytes = sizeof(Session),
        .recognizes = is_dotnet_clue,
        .open = open_session,
        .deinit = deinit,
        .dispatch = dispatch,
        .mapped = mapped,
        .observe = observe,
        .detach = detach,
        .open_events = open_events,
};

/* Keeps an EventPipe session with each .NET runtime in scope, for one topic. Each topic is a row in the table
 * of runtimes and has sessions of its own, so that its level and its floods leave the others alone. */
#pragma once

#include "daemon/runtimes/dotnet/channel.h"
#include "daemon/runtimes/thread-ids.h"

typedef struct EventTopic EventTopic;

/* Those of one recording. It starts the topic's own struct. */
typedef struct EventSessions {
        RuntimeEvents base;
        const EventTopic *topic;
        RecordQueue streamed;
        IdMap by_pid;
        uint32_t cpu_count;
        int64_t opened_ns;
        bool ending;
        int64_t behind_ns;   /* when a stream was last seen to be; 0 once none is */
        int64_t catch_up_ns; /* how long that has lasted */
        Error note;
} EventSessions;

/* Likewise, for one process. */
typedef struct EventSession {
        RuntimeSource source;
        EventSessions *all; /* NULL if the topic is not recorded */
        DotnetChannel *channel;
        ThreadIds threads;
        unsigned start_version;
        bool by_tracepoints, replied;
        bool is_gap_counted; /* that lasts until the next reply */
        bool over;           /* there will be no other attempt */
        int failure;
        int64_t next_try_ns, pause_ns, asked_ns;
        int64_t late_event_ns, late_read_ns; /* of its latest event if that came late; else 0 */
        uint64_t lost_count;
} EventSession;

struct EventTopic {
        const Runtime *row;
        const char *noun;   /* a plural, for notes */
        const char *remedy; /* for a runtime that sends too much: a full stop and a sentence, or "" */
        bool counts_gaps;
        /* Makes the command that starts a session. */
        void (*request)(EventSession *session, Buffer *request);
        /* `header` says who, when and where. */
        void (*take)(EventSession *session, const NettraceV4Event *event, const CapturedRecord *header);

        /* These may be NULL. */
        bool (*wants)(const EventSession *session); /* whether the process is to have one now */
        /* While a session runs. Returns whether it must end; another may follow. */
        bool (*tend)(EventSession *session, int64_t now_ns);
        void (*after_capture)(EventSessions *all);
        void (*deinit)(EventSessions *all);
        /* Why nothing comes although the session runs, or NULL. */
        const char *(*explain)(const EventSession *session, int64_t now_ns);
};

/* `size_bytes` is that of the topic's struct. Returns NULL if memory runs out. */
EventSessions *event_sessions_new(const EventTopic *topic, size_t size_bytes);

void event_sessions_lose(const EventSessions *all, LossReason reason, uint64_t count);
/* Copies the sample. */
void event_sessions_push(EventSessions *all, RecordQueue *queue, const CapturedRecord *header,
                         const CapturedSample *sample);

/* It points into the event. */
UserContext event_session_stack(const NettraceV4Event *event);

/* The members of a topic's row. */
void event_session_open(RuntimeSource *source, const Clue *clue);
void event_session_deinit(RuntimeSource *source);
void event_session_dispatch(RuntimeSource *source);
void event_session_mapped(RuntimeSource *source, const LiveMapping *mapping);
void event_session_observe(RuntimeSource *source, const CapturedRecord *record);
void event_session_detach(RuntimeSource *source);

#define EVENT_SESSION_ROW                                                                             \
        .recognizes = is_dotnet_clue, .open = event_session_open, .dispatch = event_session_dispatch, \
        .mapped = event_session_mapped, .observe = event_session_observe, .detach = event_session_detach

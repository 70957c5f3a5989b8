/* Records the length of each .NET thread pool's queue and its count of threads, and when it was starved.
 *
 * A process has one interval for its counters: the shortest that anybody has asked for since they were last
 * all off. So a session asks for one only if nobody has them on, and else takes them as they come. */

#include "common/nettrace/dotnet-ids.h"
#include "common/nettrace/dotnet-thread-pool.h"
#include "common/nettrace/mark-event.h"
#include "common/store/levels.h"
#include "daemon/runtimes/dotnet/counter-poller.h"
#include "daemon/runtimes/dotnet/ipc.h"
#include "daemon/runtimes/dotnet/sessions.h"
#include "daemon/runtimes/table.h"

#define KEYWORD_THREADING 0x10000
#define LEVEL_CRITICAL 1 /* counters come at any level */
#define INTERVAL_ARGUMENT "EventCounterIntervalSec=1"
/* An app that wants its own counters asks as it starts, and must be first. */
#define MIN_AGE_NS (5 * NS_PER_SEC)
/* Past the usual longest interval, the poller is busy with another source's counters, or somebody has turned
 * ours off. */
#define MAX_SILENCE_NS (65 * NS_PER_SEC)
#define NOTE_AFTER_NS (3 * NS_PER_SEC)
#define LOOK_INTERVAL_NS (250 * NS_PER_MS)
#define SETTLED_LOOK_INTERVAL_NS (3 * NS_PER_SEC)
/* Of counters that another tool has polled faster, the rest are passed over. */
#define MIN_SPACING_NS (750 * NS_PER_MS)

typedef struct ThreadPools {
        EventSessions all;
        EventType *level_type, *mark_type;
        Buffer payload;
} ThreadPools;

typedef struct Session {
        EventSession base;
        CounterPoller poller;
        bool asks_for_interval;
        int64_t heard_ns, looked_ns;
        int64_t kept_ns[DOTNET_POOL_COUNTER_COUNT];
} Session;

static bool may_ask(Session *session, int64_t now_ns) {
        const Target *target = &session->base.source.target;

        session->looked_ns = now_ns;
        return now_ns - target->start_ns >= MIN_AGE_NS && counter_poller_is_idle(&session->poller, target);
}

static void make_request(EventSession *base, Buffer *request) {
        Session *session = (Session *) base;
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        /* After a failure, somebody else may have come first. */
        if (!session->asks_for_interval || base->failure < 0)
                session->asks_for_interval = may_ask(session, now_ns);
        session->heard_ns = now_ns;

        const DotnetProviders providers = {
                .items = { { .name = DOTNET_COUNTERS_PROVIDER,
                             .level = LEVEL_CRITICAL,
                             .arguments = session->asks_for_interval ? INTERVAL_ARGUMENT : NULL,
                             .takes_all = true },
                           { .name = DOTNET_PROVIDER,
                             .keywords = KEYWORD_THREADING,
                             .level = DOTNET_LEVEL_INFORMATIONAL,
                             .only_id = DOTNET_POOL_ADJUSTMENT } },
                .count = 2,
        };
        dotnet_request_events(request, &providers, base->start_version, false);
}

static bool tend(EventSession *base, int64_t now_ns) {
        Session *session = (Session *) base;
        bool must_ask = now_ns - session->heard_ns > MAX_SILENCE_NS;
        bool is_settled = session->asks_for_interval || session->kept_ns[0] != 0;

        if (!session->asks_for_interval && now_ns - session->looked_ns >= LOOK_INTERVAL_NS)
                must_ask |= may_ask(session, now_ns);
        session->asks_for_interval |= must_ask;
        source_wake_at(&base->source, now_ns + (is_settled ? SETTLED_LOOK_INTERVAL_NS : LOOK_INTERVAL_NS));
        return must_ask;
}

static const char *explain(const EventSession *base, int64_t now_ns) {
        const Session *session = (const Session *) base;

        if (session->kept_ns[0] != 0 || session->poller.tid == 0 || session->asks_for_interval ||
            now_ns - session->heard_ns < NOTE_AFTER_NS)
                return NULL;
        return "the app or another tool has its counters on, and their interval is left as it is; values "
               "come within about a minute";
}

static void add_event(ThreadPools *pools, const CapturedRecord *header, EventType *type) {
        EventSessions *all = &pools->all;
        const SampleSubject subject = { .kind = SUBJECT_EVENT,
                                        .event_type = type,
                                        .payload = { pools->payload.data, pools->payload.size } };

        if (pools->payload.failed)
                event_sessions_lose(all, LOSS_NO_MEMORY, 1);
        else if (record_sink_admits_event(&all->base.sink, header->pid, type, header->time_ns))
                event_sessions_push(all, &all->streamed, header, &(CapturedSample){ .subject = subject });
        buffer_clear(&pools->payload);
}

static void take_counter(Session *session, Cursor payload, const CapturedRecord *header) {
        ThreadPools *pools = (ThreadPools *) session->base.all;
        DotnetPoolReading reading;

        session->heard_ns = header->time_ns;
        if (!dotnet_read_pool_counter(payload, &reading) ||
            header->time_ns - session->kept_ns[reading.counter] < MIN_SPACING_NS)
                return;

        session->kept_ns[reading.counter] = header->time_ns;
        level_append_own(&pools->payload,
                         reading.counter == DOTNET_POOL_QUEUE ? LEVEL_POOL_QUEUE : LEVEL_POOL_THREADS,
                         reading.value, reading.lasts_ns);
        add_event(pools, header, pools->level_type);
}

static void take(EventSession *session, const NettraceV4Event *event, const CapturedRecord *header) {
        ThreadPools *pools = (ThreadPools *) session->all;
        const NettraceMetadata *metadata = event->metadata;

        if (dotnet_is_counter(metadata->provider, metadata->name))
                take_counter((Session *) session, event->payload, header);
        else if (dotnet_is_pool_adjustment(metadata->provider, metadata->id) &&
                 dotnet_adjusts_for_starvation(event->payload)) {
                mark_append(&pools->payload,
                            &(NettracedMark){ .kind = bytes_of_text(MARK_OF_STARVATION), .count = 1 });
                add_event(pools, header, pools->mark_type);
        }
}

static void deinit_pools(EventSessions *all) {
        ThreadPools *pools = (ThreadPools *) all;

        event_type_unref(pools->level_type);
        event_type_unref(pools->mark_type);
        buffer_deinit(&pools->payload);
}

static const EventTopic topic = {
        .row = &dotnet_thread_pool_runtime,
        .noun = "thread pool counters",
        .remedy = "",
        .request = make_request,
        .take = take,
        .tend = tend,
        .deinit = deinit_pools,
        .explain = explain,
};

static int open_pools(const RuntimesOptions *options, Error *error, RuntimeEvents **ret) {
        if (!options->dotnet_events || !dotnet_words_take_thread_pool(options->dotnet_events))
                return 0;

        ThreadPools *pools = (ThreadPools *) event_sessions_new(&topic, sizeof *pools);
        if (!pools)
                return -ENOMEM;

        *ret = &pools->all.base;
        return event_type_new(&level_event_type, &pools->level_type)
                       ?: event_type_new(&mark_event_type, &pools->mark_type);
}

const Runtime dotnet_thread_pool_runtime = {
        EVENT_SESSION_ROW,
        .size_bytes = sizeof(Session),
        .deinit = event_session_deinit,
        .open_events = open_pools,
};

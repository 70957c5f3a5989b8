/* Records the events that --dotnet names. A runtime writes them to tracepoints if it and the kernel can, and
 * else to a stream, on which they come late. */

#include <inttypes.h>
#include <stdio.h>

#include "common/base/hash.h"
#include "common/nettrace/dotnet-code.h"
#include "daemon/runtimes/dotnet/ipc.h"
#include "daemon/runtimes/dotnet/sessions.h"
#include "daemon/runtimes/dotnet/types.h"
#include "daemon/runtimes/table.h"

#define TRACEPOINT_NAME_BYTES 48

typedef struct DotnetEvents {
        EventSessions all;
        DotnetProviders providers;
        char tracepoint_names[DOTNET_MAX_PROVIDERS][TRACEPOINT_NAME_BYTES];
        const char *tracepoints[DOTNET_MAX_PROVIDERS];
        EventDecoder decoder;
        bool has_stand_ins; /* among the types in the sink */
} DotnetEvents;

typedef struct Session {
        EventSession base;
        DotnetTypes types;
} Session;

static void add_record(EventSessions *all, RecordQueue *queue, const CapturedRecord *header, DotnetUse use,
                       CapturedSample sample) {
        Cursor method = cursor_make(sample.subject.payload.data, sample.subject.payload.size, 0);
        uint64_t as_return_address = dotnet_read_method(&method).start + 1;

        if (use == DOTNET_USE_WITH_CODE && !method.failed)
                sample.user = (UserContext){ .chain = &as_return_address, .chain_count = 1 };
        if (record_sink_admits_event(&all->base.sink, header->pid, sample.subject.event_type,
                                     header->time_ns))
                event_sessions_push(all, queue, header, &sample);
}

static int decode(void *userdata, size_t index, const RawEvent *raw, DecodedEvent *ret) {
        DotnetEvents *events = userdata;
        const DotnetProvider *provider = &events->providers.items[index];
        Session *session = id_map_get(&events->all.by_pid, raw->pid);
        if (!session || !session->base.by_tracepoints)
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
        add_record(&events->all, events->all.base.sink.queue,
                   &(CapturedRecord){ .pid = raw->pid, .tid = raw->tid, .time_ns = raw->time_ns }, use,
                   (CapturedSample){ .subject = { .kind = SUBJECT_EVENT,
                                                  .event_type = ret->type,
                                                  .payload = event.payload } });
        return 0;
}

/* Only a type's first event describes it, and another CPU's ring may have been read before that one's. */
static void replace_stand_in(const DotnetEvents *events, CapturedRecord *record) {
        const Session *session = id_map_get(&events->all.by_pid, record->pid);
        if (!session || record->kind != RECORD_SAMPLE || record->sample.subject.kind != SUBJECT_EVENT)
                return;

        EventType **type = &record->sample.subject.event_type;
        int index = dotnet_providers_find(&events->providers, (*type)->description.provider);
        EventType *described =
                index < 0 ? NULL : dotnet_types_find_described(&session->types, (size_t) index, *type);
        if (described)
                event_type_unref(TAKE_GENERIC(*type, event_type_ref(described)));
}

static void replace_stand_ins(EventSessions *all) {
        DotnetEvents *events = (DotnetEvents *) all;
        const RecordQueue *drained = all->base.sink.queue;

        if (TAKE_GENERIC(events->has_stand_ins, false))
                for (size_t i = drained->head; i < drained->records.count; i++)
                        replace_stand_in(events, drained->records.items[i]);
}

static void take(EventSession *session, const NettraceV4Event *event, const CapturedRecord *header) {
        const DotnetEvents *events = (const DotnetEvents *) session->all;
        int index = dotnet_providers_find(&events->providers, event->metadata->provider);
        DotnetUse use = index < 0 ? DOTNET_USE_NONE
                                  : dotnet_provider_use(&events->providers.items[index], event->metadata->id);
        if (use == DOTNET_USE_NONE)
                return;

        CapturedSample sample = { .subject = { .kind = SUBJECT_EVENT,
                                               .payload = { event->payload.data, event->payload.size } } };
        if (event->payload.size > NETTRACE_MAX_PAYLOAD_BYTES ||
            dotnet_types_of_stream_event(&((Session *) session)->types, event, &sample.subject.event_type) <
                    0) {
                event_sessions_lose(session->all, LOSS_RUNTIME_DROPPED, 1);
                return;
        }
        if (use == DOTNET_USE_WITH_STACK)
                sample.user = event_session_stack(event);
        add_record(session->all, &session->all->streamed, header, use, sample);
}

static void make_request(EventSession *session, Buffer *request) {
        const DotnetEvents *events = (const DotnetEvents *) session->all;

        if (session->by_tracepoints)
                dotnet_request_tracepoints(request, &events->providers, events->tracepoints);
        else
                dotnet_request_events(request, &events->providers, session->start_version, true);
        dotnet_types_deinit(&((Session *) session)->types);
}

static const EventTopic topic = {
        .row = &dotnet_events_runtime,
        .noun = "events",
        .remedy = ". Give --dotnet fewer keywords or a lower level",
        .counts_gaps = true,
        .request = make_request,
        .take = take,
        .after_capture = replace_stand_ins,
};

static int open_events(const RuntimesOptions *options, Error *error, RuntimeEvents **ret) {
        if (!options->dotnet_events)
                return 0;

        _cleanup_free_ DotnetEvents *events = (DotnetEvents *) event_sessions_new(&topic, sizeof *events);
        int r = events ? dotnet_providers_parse(options->dotnet_events, error, &events->providers) : -ENOMEM;
        if (r < 0 || events->providers.count == 0)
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
        events->all.base.decoder = &events->decoder;
        *ret = &TAKE_PTR(events)->all.base;
        return 0;
}

static void deinit(RuntimeSource *source) {
        dotnet_types_deinit(&((Session *) source)->types);
        event_session_deinit(source);
}

const Runtime dotnet_events_runtime = {
        EVENT_SESSION_ROW,
        .size_bytes = sizeof(Session),
        .deinit = deinit,
        .open_events = open_events,
};

/* The events that runtimes raise themselves, such as collections and exceptions. They come through
 * tracepoints, or late on a stream. A recording has a list with one item for each runtime whose events it
 * asks for; each function takes the whole list, and NULL is the empty one. */
#pragma once

#include "common/base/clock.h"
#include "daemon/capture/user-events/decoder.h"
#include "daemon/records/record-sink.h"

/* How late a stream may be when all is well. It is sent every 100 ms; the rest is for a busy machine. */
#define RUNTIME_EVENTS_DELAY_NS (300 * NS_PER_MS)

typedef struct RuntimeEvents RuntimeEvents;

typedef enum EventsState {
        EVENTS_STARTING,  /* a process has yet to answer */
        EVENTS_STREAMING, /* one may still send events from a moment ago */
        EVENTS_WAITING,   /* some have come since the last drain */
} EventsState;

/* Each does for one runtime what the function of its name does for all. */
typedef struct EventHooks {
        void (*free)(RuntimeEvents *events);
        bool (*are)(const RuntimeEvents *events, EventsState state);
        void (*drain)(RuntimeEvents *events, int64_t until_ns, RecordQueue *late);
        int64_t (*complete_ns)(RuntimeEvents *events, int64_t now_ns);
        void (*end_streams)(RuntimeEvents *events);
        const char *(*note)(RuntimeEvents *events);
} EventHooks;

/* The start of a runtime's own struct. */
struct RuntimeEvents {
        const EventHooks *hooks;
        EventDecoder *decoder; /* or NULL */
        RecordSink sink;
        RuntimeEvents *next;
};

void runtime_events_free(RuntimeEvents *list);

/* For the capture, which the list must outlive; or NULL. */
EventDecoder *runtime_events_decoder(const RuntimeEvents *list);

/* Before the first process is met. */
void runtime_events_set_sink(RuntimeEvents *list, const RecordSink *sink);

/* The item with these hooks, or NULL. */
RuntimeEvents *runtime_events_find(RuntimeEvents *list, const EventHooks *hooks);

/* Whether that holds for any runtime. */
bool runtime_events_are(const RuntimeEvents *list, EventsState state);

/* After the capture is drained. Moves the streams' events from before `until_ns` to `late`. */
void runtime_events_drain(RuntimeEvents *list, int64_t until_ns, RecordQueue *late);

/* While there are streams: they have given their events from before this time. */
int64_t runtime_events_complete_ns(RuntimeEvents *list, int64_t now_ns);

/* Has each process send what it holds and end its stream. None begins after this. */
void runtime_events_end_streams(RuntimeEvents *list);

/* Why a process's events are not being recorded, or NULL. Valid until the next call. */
const char *runtime_events_note(RuntimeEvents *list);

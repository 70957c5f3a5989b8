#include "daemon/runtimes/runtime-events.h"

#include <assert.h>

void runtime_events_free(RuntimeEvents *list) {
        while (list) {
                RuntimeEvents *events = TAKE_GENERIC(list, list->next);
                events->hooks->free(events);
        }
}

EventDecoder *runtime_events_decoder(const RuntimeEvents *list) {
        EventDecoder *decoder = NULL;

        for (const RuntimeEvents *events = list; events; events = events->next) {
                assert(!decoder || !events->decoder); /* the capture takes only one */
                decoder = decoder ?: events->decoder;
        }
        return decoder;
}

void runtime_events_set_sink(RuntimeEvents *list, const RecordSink *sink) {
        for (RuntimeEvents *events = list; events; events = events->next)
                events->sink = *sink;
}

RuntimeEvents *runtime_events_find(RuntimeEvents *list, const EventHooks *hooks) {
        while (list && list->hooks != hooks)
                list = list->next;
        return list;
}

bool runtime_events_are(const RuntimeEvents *list, EventsState state) {
        for (const RuntimeEvents *events = list; events; events = events->next)
                if (events->hooks->are(events, state))
                        return true;
        return false;
}

void runtime_events_drain(RuntimeEvents *list, int64_t until_ns, RecordQueue *late) {
        for (RuntimeEvents *events = list; events; events = events->next)
                events->hooks->drain(events, until_ns, late);
}

int64_t runtime_events_complete_ns(RuntimeEvents *list, int64_t now_ns) {
        int64_t complete_ns = now_ns;

        for (RuntimeEvents *events = list; events; events = events->next) {
                int64_t own_ns = events->hooks->complete_ns(events, now_ns);
                complete_ns = MIN(complete_ns, own_ns);
        }
        return complete_ns;
}

void runtime_events_end_streams(RuntimeEvents *list) {
        for (RuntimeEvents *events = list; events; events = events->next)
                events->hooks->end_streams(events);
}

const char *runtime_events_note(RuntimeEvents *list) {
        const char *note = NULL;

        for (RuntimeEvents *events = list; events && !note; events = events->next)
                note = events->hooks->note(events);
        return note;
}

/* What the targets of the converter's readers share. */
#pragma once

#include "convert/stream/catalog.h"
#include "convert/stream/event.h"

/* Aborts, or has the sanitizer do so, if the event refers to what is not there. */
static inline void fuzz_check_event(const Catalog *catalog, const Event *event) {
        if (event->kind == EVENT_SAMPLE && (event->sample.thread >= interner_count(&catalog->thread_keys) ||
                                            event->sample.stack >= interner_count(&catalog->stacks) ||
                                            event->sample.type >= interner_count(&catalog->value_types)))
                abort();
        if (event->kind != EVENT_RECORD)
                return;
        if (event->record.thread >= interner_count(&catalog->thread_keys) ||
            event->record.type >= interner_count(&catalog->record_types))
                abort();

        _cleanup_(buffer_deinit) Buffer copy = { 0 };
        buffer_append(&copy, event->record.payload.data, event->record.payload.size);
}

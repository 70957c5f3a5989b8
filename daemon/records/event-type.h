/* The type of an event that a program emits, made while recording. It is counted, and never changes. */
#pragma once

#include "common/nettrace/writer.h"

typedef struct EventType {
        NettraceEventType description; /* all that it points to is static or its own */
        uint64_t digest;               /* the same for equal types; never 0 */
        unsigned references;
        char data[];
} EventType;

/* Copies the description, which must have valid UTF-8 names, and `fields` only if they are static.
 * Returns -E2BIG if it does not fit a row of metadata. */
int event_type_new(const NettraceEventType *description, EventType **ret);
EventType *event_type_ref(EventType *type);
void event_type_unref(EventType *type);
DEFINE_CLEANUP(EventType *, event_type_unref)

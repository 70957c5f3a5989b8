/* A mark's event, for those who do not write it at once. */
#pragma once

#include "common/nettrace/universal.h"

/* A .NET runtime has added a thread to its pool, as the queued work had not moved. */
#define MARK_OF_STARVATION "starvation"

extern const NettraceEventType mark_event_type;

void mark_append(Buffer *payload, const NettracedMark *mark);

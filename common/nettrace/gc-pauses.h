/* Pairs the .NET runtime's events that begin and end a stop of its threads for the garbage collector. Zeroed,
 * it has seen none. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/id-map.h"

typedef struct GcPauses {
        IdMap suspended; /* by process and thread, to a time + 1 */
        IdMap resumed;   /* by process, likewise */
} GcPauses;

typedef struct GcPauseEvent {
        uint32_t id; /* one that gc_pauses_take() */
        uint32_t process, tid;
        int64_t time_ns;
        Bytes payload;
} GcPauseEvent;

void gc_pauses_deinit(GcPauses *pauses);

bool gc_pauses_take(const char *provider, uint32_t id);

/* Takes events in time order. Returns 1 if this one ends a pause. */
int gc_pauses_add(GcPauses *pauses, const GcPauseEvent *event, int64_t *ret_start_ns);

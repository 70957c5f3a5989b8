/* Pieces the .NET runtime's GC events together into collections and pauses. A zeroed history is empty. */
#pragma once

#include "convert/write/dotnet/runtime-stats.h"

/* Generations 0, 1 and 2, large objects, pinned objects. */
#define GC_HEAP_COUNT 5

typedef struct Collection {
        int64_t start_ns;
        int64_t pause_ns; /* its part of the pauses that were seen whole */
        /* Each of these may be STATS_UNKNOWN. */
        int64_t suspend_ns, duration_ns, heap_bytes[GC_HEAP_COUNT], heap_after_bytes, promoted_bytes;
        uint32_t process, number, generation, reason, type;
        bool first_pause_seen;
} Collection;

/* One stop of a process's managed threads. */
typedef struct Pause {
        int64_t duration_ns;
        uint32_t process;
        uint32_t thread; /* that asked for it */
        int64_t start_ns;
        size_t collection; /* the index of the one that it is for */
} Pause;

typedef struct GcHistory {
        ARRAY(Collection) collections; /* in the order of their starts */
        ARRAY(Pause) pauses;
        IdMap processes, suspensions;
        int64_t unreadable_events;
} GcHistory;

void gc_history_deinit(GcHistory *history);

bool gc_history_takes(const Catalog *catalog, const Event *event);

/* Takes any record, in time order. */
int gc_history_add(GcHistory *history, const Catalog *catalog, const Event *event, Error *error);

/* STATS_UNKNOWN if the process has no allocation events. */
int64_t gc_history_allocated_bytes(const GcHistory *history, uint32_t process);

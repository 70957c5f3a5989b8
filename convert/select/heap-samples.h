/* Makes the samples of --memory allocated and live out of the records of heaps (heap-events.h).
 *
 * An allocation is a sample of `allocated` at once. It is one of `live`, at its own time, if no free of it
 * comes before the window's end. So for `live` all events wait until the stream has ended, and memory grows
 * with the blocks that are not freed. */
#pragma once

#include "common/nettrace/heap-events.h"
#include "convert/select/selector.h"

/* Times are 0 for never. */
typedef struct Heap {
        uint32_t thread; /* any of its process */
        HeapState state; /* at the window's end */
        IdMap blocks;    /* by number, to an Event */
        bool has_count;
        uint64_t frees;
        int64_t followed_ns;    /* it is known to have been followed until then */
        int64_t lost_free_ns;   /* the latest before the window's end */
        int64_t unseen_free_ns; /* likewise */
} Heap;

typedef struct HeapSamples {
        Selector *selector;
        MemoryKind kind; /* none, unless it has work */
        uint32_t value_type;
        IdMap callers; /* a stack to the same without an allocator's frames, + 1 */

        Interner heap_keys;
        ARRAY(Heap) heaps;
        IdMap latest_heaps; /* by host and pid, to an index + 1 */
        /* By thread: the time of its latest allocation that no free can follow, before the window's end. */
        IdMap unwatched, managed;
        Backlog others;
} HeapSamples;

int heap_samples_init(HeapSamples *samples, Selector *selector);
void heap_samples_deinit(HeapSamples *samples);

/* An event that it takes is added here, and not to the selector. */
bool heap_samples_take(const HeapSamples *samples, const Event *event);
int heap_samples_add(HeapSamples *samples, const Event *event, Error *error);

/* Before selector_end(): passes on what has waited. */
int heap_samples_end(HeapSamples *samples, Error *error);

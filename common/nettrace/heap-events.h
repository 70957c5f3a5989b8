/* The stored events of native allocations (docs/store-format.md). A heap is the memory of one process between
 * two execs, as one recording follows it. No address is stored: a block is known by a number in its heap. */
#pragma once

#include "common/nettrace/universal.h"

/* Of NETTRACED_PROVIDER. */
enum {
        NETTRACED_ALLOCATION = 16,
        NETTRACED_FREE = 17,
        NETTRACED_HEAP = 18,
};

/* A heap that is followed has an event at least this often, while the daemon keeps up. */
#define HEAP_MAX_SILENCE_NS INT64_C(2500000000)

typedef enum HeapState {
        HEAP_IS_FOLLOWED,
        HEAP_HAS_ENDED, /* by an exit or an exec */
        HEAP_IS_LEFT,   /* its probes are gone, and it lives on */
} HeapState;

/* Each event has a part of these. */
typedef struct HeapEvent {
        uint32_t id;
        uint64_t heap;
        uint64_t block;     /* 0 for an allocation whose free is not watched for */
        uint64_t bytes;     /* that an allocation stands for */
        uint64_t frees;     /* the heap's so far, so that a reader can tell if it lacks any */
        uint64_t is_unseen; /* the free is known only because the address was used again */
        uint64_t state;
} HeapEvent;

static inline bool heap_events_have(const char *provider, uint32_t id) {
        return id >= NETTRACED_ALLOCATION && id <= NETTRACED_HEAP && streq(provider, NETTRACED_PROVIDER);
}

/* The result has `fields`. */
NettraceEventType heap_event_type(uint32_t id);
void heap_event_encode(const HeapEvent *event, Buffer *payload);
/* The caller checks `payload->failed`. */
HeapEvent heap_event_decode(uint32_t id, Cursor *payload);

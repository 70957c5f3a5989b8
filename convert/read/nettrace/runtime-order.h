/* Puts a runtime's events in time order. Each capture thread writes its own in order, so they wait in a lane
 * for each, and the lanes are merged as far as the trace has promised that nothing older follows. A zeroed
 * order is empty. */
#pragma once

#include "common/base/id-map.h"
#include "common/nettrace/blocks.h"
#include "common/nettrace/time-queue.h"

/* The runtime makes such a promise after every 10 MB or so. Past this, the oldest events go without one. */
#define RUNTIME_ORDER_MAX_BYTES (64 * MIB)

typedef struct RuntimeEvent {
        int64_t time_ns;
        uint32_t meaning, stack; /* the caller's own numbers */
        uint32_t tid, cpu;
        uint32_t lost; /* how many events the trace had dropped by then, as far as that fits */
        Cursor payload;
} RuntimeEvent;

typedef struct HeldEvent HeldEvent;

typedef struct RuntimeOrder {
        TimeQueue lanes; /* the first event of each */
        IdMap lane_ends; /* the last, by capture thread */
        HeldEvent *taken;
        size_t held_bytes;
        int64_t latest_ns, released_ns;
} RuntimeOrder;

void runtime_order_deinit(RuntimeOrder *order);

/* Copies the payload. */
int runtime_order_add(RuntimeOrder *order, uint64_t capture_thread, const RuntimeEvent *event);

/* No event that is still to be added is older than this. */
static inline void runtime_order_release(RuntimeOrder *order, int64_t time_ns) {
        order->released_ns = MAX(order->released_ns, time_ns);
}

static inline void runtime_order_release_all(RuntimeOrder *order) {
        runtime_order_release(order, order->latest_ns);
}

/* Returns 1 with an event, which is valid until the next call, or 0 if none is due. */
int runtime_order_take(RuntimeOrder *order, const RuntimeEvent **ret);

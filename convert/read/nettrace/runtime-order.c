#include "convert/read/nettrace/runtime-order.h"

struct HeldEvent {
        RuntimeEvent event;
        HeldEvent *next; /* in its lane */
        uint64_t capture_thread;
        uint8_t payload[];
};

void runtime_order_deinit(RuntimeOrder *order) {
        ARRAY_FOREACH(lane, &order->lanes.heap)
                for (HeldEvent *held = lane->item, *next; held; held = next) {
                        next = held->next;
                        free(held);
                }
        time_queue_deinit(&order->lanes);
        id_map_deinit(&order->lane_ends);
        free(order->taken);
}

int runtime_order_add(RuntimeOrder *order, uint64_t capture_thread, const RuntimeEvent *event) {
        HeldEvent *held = malloc(sizeof *held + event->payload.size);
        if (!held)
                return -ENOMEM;
        *held = (HeldEvent){ .event = *event, .next = NULL, .capture_thread = capture_thread };
        held->event.payload.data = memcpy(held->payload, event->payload.data, event->payload.size);

        /* A thread whose clock steps back gets one more lane. */
        HeldEvent *last = id_map_get(&order->lane_ends, capture_thread);
        if (last && last->event.time_ns <= event->time_ns)
                last->next = held;
        else if (time_queue_push(&order->lanes, event->time_ns, held) < 0) {
                free(held);
                return -ENOMEM;
        }
        order->held_bytes += sizeof *held + event->payload.size;
        order->latest_ns = MAX(order->latest_ns, event->time_ns);
        return id_map_put(&order->lane_ends, capture_thread, held);
}

int runtime_order_take(RuntimeOrder *order, const RuntimeEvent **ret) {
        if (order->held_bytes <= RUNTIME_ORDER_MAX_BYTES &&
            !time_queue_is_due(&order->lanes, order->released_ns))
                return 0;

        free(order->taken);
        HeldEvent *held = order->taken = time_queue_pop(&order->lanes).item;
        order->held_bytes -= sizeof *held + held->event.payload.size;
        if (held->next) {
                /* It can't fail: it takes the place that has just become free. */
                (void) time_queue_push(&order->lanes, held->next->event.time_ns, held->next);
        } else if (id_map_get(&order->lane_ends, held->capture_thread) == held)
                id_map_remove(&order->lane_ends, held->capture_thread);

        *ret = &held->event;
        return 1;
}

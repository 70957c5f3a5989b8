#include "convert/read/perf-data/order.h"

/* Two rounds of 256 CPUs at perf's default size of buffer. Past it, the oldest records go on. */
#define MAX_QUEUED_BYTES (256 * MIB)

typedef struct QueuedRecord {
        struct perf_event_header head;
        uint64_t offset;
        uint8_t body[];
} QueuedRecord;

void perf_order_deinit(PerfOrder *order) {
        ARRAY_FOREACH(entry, &order->queue.heap)
                free(entry->item);
        time_queue_deinit(&order->queue);
        free(order->given);
}

static size_t charge_of(struct perf_event_header head) {
        return sizeof(TimeQueueEntry) + sizeof(QueuedRecord) + head.size;
}

static int enqueue(PerfOrder *order, const PerfDataRecord *record, int64_t time_ns) {
        _cleanup_free_ QueuedRecord *queued = malloc(sizeof *queued + record->body.size);
        if (!queued)
                return -ENOMEM;

        *queued = (QueuedRecord){ .head = record->head, .offset = record->offset };
        memcpy(queued->body, record->body.data, record->body.size);
        if (time_queue_push(&order->queue, time_ns, queued) < 0)
                return -ENOMEM;
        TAKE_PTR(queued);
        order->queued_bytes += charge_of(record->head);
        order->newest_ns = MAX(order->newest_ns, time_ns);
        return 0;
}

static bool has_due_record(const PerfOrder *order) {
        return time_queue_is_due(&order->queue, order->ended || order->queued_bytes > MAX_QUEUED_BYTES
                                                        ? INT64_MAX
                                                        : order->due_ns);
}

int perf_order_next(PerfOrder *order, Error *error, PerfDataRecord *ret) {
        free(TAKE_PTR(order->given));

        while (!has_due_record(order)) {
                PerfOrigin origin;
                if (order->ended)
                        return 0;

                int r = perf_container_next(order->container, error, ret);
                if (r < 0)
                        return r;
                if (r == 0)
                        order->ended = true;
                else if (ret->head.type == PERF_TOOL_FINISHED_ROUND)
                        order->due_ns = TAKE_GENERIC(order->round_ns, order->newest_ns);
                else if (!perf_fields_read_origin(order->container->header, ret, &origin))
                        return error_damage(error, ret->offset, ": a record does not fit its event");
                else if (origin.time_ns == 0) /* perf has made it up, or records no times */
                        return 1;
                else if (enqueue(order, ret, (int64_t) origin.time_ns) < 0)
                        return -ENOMEM;
        }

        QueuedRecord *queued = order->given = time_queue_pop(&order->queue).item;
        order->queued_bytes -= charge_of(queued->head);
        *ret = (PerfDataRecord){ .head = queued->head,
                                 .body = cursor_make(queued->body, queued->head.size - sizeof queued->head,
                                                     0),
                                 .offset = queued->offset };
        return 1;
}

#include "common/nettrace/time-queue.h"

static bool is_before(const TimeQueueEntry *a, const TimeQueueEntry *b) {
        return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->arrival < b->arrival;
}

void time_queue_deinit(TimeQueue *queue) {
        ARRAY_DEINIT(&queue->heap);
}

int time_queue_push(TimeQueue *queue, int64_t time_ns, void *item) {
        TimeQueueEntry entry = { .time_ns = time_ns, .arrival = queue->arrivals++, .item = item };
        if (ARRAY_APPEND(&queue->heap, entry) < 0)
                return -ENOMEM;

        TimeQueueEntry *heap = queue->heap.items;
        size_t slot = queue->heap.count - 1;
        for (; slot > 0 && is_before(&entry, &heap[(slot - 1) / 2]); slot = (slot - 1) / 2)
                heap[slot] = heap[(slot - 1) / 2];
        heap[slot] = entry;
        return 0;
}

TimeQueueEntry time_queue_pop(TimeQueue *queue) {
        TimeQueueEntry *heap = queue->heap.items;
        size_t count = --queue->heap.count, slot = 0;
        TimeQueueEntry first = heap[0], last = heap[count];

        for (size_t child = 1; child < count; slot = child, child = 2 * slot + 1) {
                if (child + 1 < count && is_before(&heap[child + 1], &heap[child]))
                        child++;
                if (!is_before(&heap[child], &last))
                        break;
                heap[slot] = heap[child];
        }
        heap[slot] = last;
        return first;
}

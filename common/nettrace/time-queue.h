/* Gives items back earliest first, and those of one time in the order they came. A zeroed queue is empty. It
 * does not own its items. */
#pragma once

#include "common/base/array.h"

typedef struct TimeQueueEntry {
        int64_t time_ns;
        uint64_t arrival;
        void *item;
} TimeQueueEntry;

typedef struct TimeQueue {
        ARRAY(TimeQueueEntry) heap;
        uint64_t arrivals;
} TimeQueue;

void time_queue_deinit(TimeQueue *queue);
int time_queue_push(TimeQueue *queue, int64_t time_ns, void *item);

/* The queue must not be empty. */
TimeQueueEntry time_queue_pop(TimeQueue *queue);

static inline bool time_queue_is_due(const TimeQueue *queue, int64_t time_ns) {
        return queue->heap.count > 0 && queue->heap.items[0].time_ns <= time_ns;
}

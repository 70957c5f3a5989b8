/* Turns the news of bpf/heap.h into records of the stored events, and keeps what it needs of each heap. */
#pragma once

#include "common/base/id-map.h"
#include "common/nettrace/heap-events.h"
#include "daemon/records/record-sink.h"

typedef struct FollowedHeap {
        uint32_t pid;
        uint64_t id;
        uint64_t blocks; /* that are not freed */
        uint64_t frees;
        int64_t counted_ns; /* of the last event that bore that count */
        bool is_left;       /* for the next report to tell */
} FollowedHeap;

typedef struct HeapRecords {
        EventType *types[NETTRACED_HEAP - NETTRACED_ALLOCATION + 1];
        IdMap heaps;      /* by pid */
        IdMap gone;       /* the ids of those that have left blocks behind */
        uint64_t orphans; /* those blocks */
        Buffer payload;
} HeapRecords;

/* It must be zeroed, and needs a deinit also after a failure. */
int heap_records_init(HeapRecords *records);
void heap_records_deinit(HeapRecords *records);

void heap_records_add(HeapRecords *records, Bytes bytes, const RecordSink *sink);

/* Nothing tells whose they were, so each heap's count skips them. */
void heap_records_lose_frees(HeapRecords *records, uint64_t count);

/* Tells of each heap that it is still followed, or that it is left. */
void heap_records_report(HeapRecords *records, int64_t now_ns, const RecordSink *sink);

#include "daemon/capture/allocations/heap-records.h"

#include "bpf/heap.h"
#include "daemon/capture/sampler/bpf-sampler.h"
#include "daemon/capture/user-events/fields.h"

static int make_type(uint32_t id, EventType **ret) {
        _cleanup_(buffer_deinit) Buffer list = { 0 };
        NettraceEventType description = heap_event_type(id);

        buffer_append_u16(&list, (uint16_t) description.field_count);
        FOREACH_ARRAY(each, description.fields, description.field_count) {
                size_t begun = field_begin(&list, bytes_of_text(each->name));
                buffer_append_u8(&list, each->type);
                field_end(&list, begun);
        }
        description.encoded_fields = (Bytes){ list.data, list.size };
        return list.failed ? -ENOMEM : event_type_new(&description, ret);
}

int heap_records_init(HeapRecords *records) {
        int r = 0;

        for (uint32_t i = 0; r >= 0 && i < ELEMENTSOF(records->types); i++)
                r = make_type(NETTRACED_ALLOCATION + i, &records->types[i]);
        return r;
}

void heap_records_deinit(HeapRecords *records) {
        FOREACH_ARRAY(type, records->types, ELEMENTSOF(records->types))
                event_type_unref(*type);
        ID_MAP_FOREACH(entry, &records->heaps)
                free(entry->pointer);
        id_map_deinit(&records->heaps);
        id_map_deinit(&records->gone);
        buffer_deinit(&records->payload);
}

/* Valid until the next. */
static SampleSubject subject_of(HeapRecords *records, const HeapEvent *event) {
        buffer_clear(&records->payload);
        heap_event_encode(event, &records->payload);
        return (SampleSubject){ .kind = SUBJECT_EVENT,
                                .event_type = records->types[event->id - NETTRACED_ALLOCATION],
                                .payload = { records->payload.data, records->payload.size } };
}

static void push(const RecordSink *sink, CapturedRecord *record) {
        if (record_queue_push(sink->queue, record) < 0)
                sink->losses->by_reason[LOSS_NO_MEMORY].other_records++;
}

/* For an event with no stack. Threads race to the ring, and the counts must rise with the times. */
static void push_counted(HeapRecords *records, FollowedHeap *heap, HeapEvent event, int64_t time_ns,
                         const RecordSink *sink) {
        event.heap = heap->id;
        event.frees = heap->frees;
        heap->counted_ns = MAX(heap->counted_ns, time_ns);

        const CapturedSample sample = { .subject = subject_of(records, &event), .is_unwound = true };
        CapturedRecord *record = records->payload.failed ? NULL : record_new_sample(&sample);
        if (record) {
                record->pid = record->tid = heap->pid;
                record->time_ns = heap->counted_ns;
        }
        push(sink, record);
}

static void push_state(HeapRecords *records, FollowedHeap *heap, HeapState state, int64_t time_ns,
                       const RecordSink *sink) {
        push_counted(records, heap, (HeapEvent){ .id = NETTRACED_HEAP, .state = state }, time_ns, sink);
}

static void forget(HeapRecords *records, FollowedHeap *heap) {
        if (heap->blocks > 0 && id_map_put_number(&records->gone, heap->id, true) >= 0)
                records->orphans += heap->blocks;
        free(id_map_remove(&records->heaps, heap->pid));
}

static FollowedHeap *provide_heap(HeapRecords *records, uint32_t pid, uint64_t id) {
        FollowedHeap *heap = id_map_get(&records->heaps, pid);
        if (heap && heap->id == id)
                return heap;
        if (heap)
                forget(records, heap);

        heap = malloc(sizeof *heap);
        if (heap)
                *heap = (FollowedHeap){ .pid = pid, .id = id };
        if (heap && id_map_put(&records->heaps, pid, heap) < 0)
                free(TAKE_PTR(heap));
        return heap;
}

static CapturedRecord *allocation_record(HeapRecords *records, const struct heap_allocation *allocation,
                                         size_t size) {
        FollowedHeap *heap = provide_heap(records, allocation->news.pid, allocation->heap);
        if (!heap)
                return NULL;

        const struct sample *raw = (const void *) (allocation + 1);
        CapturedSample sample = bpf_sample_decode(raw, size - sizeof *allocation);
        sample.subject = subject_of(records, &(HeapEvent){ .id = NETTRACED_ALLOCATION,
                                                           .heap = heap->id,
                                                           .block = allocation->news.block,
                                                           .bytes = allocation->weight });
        heap->blocks += allocation->news.block != 0;
        return records->payload.failed ? NULL : bpf_sample_record(raw, &sample);
}

void heap_records_add(HeapRecords *records, Bytes bytes, const RecordSink *sink) {
        const struct heap_news *news = (const void *) bytes.data;
        if (news->kind == HEAP_ALLOCATION) {
                push(sink, allocation_record(records, (const void *) bytes.data, bytes.size));
                return;
        }

        FollowedHeap *heap = id_map_get(&records->heaps, news->pid);
        if (!heap)
                return;
        if (news->kind == HEAP_END) {
                push_state(records, heap, HEAP_HAS_ENDED, (int64_t) news->time_ns, sink);
                forget(records, heap);
                return;
        }

        heap->blocks -= heap->blocks > 0;
        heap->frees++;
        push_counted(records, heap,
                     (HeapEvent){ .id = NETTRACED_FREE,
                                  .block = news->block,
                                  .is_unseen = news->kind == HEAP_UNSEEN_FREE },
                     (int64_t) news->time_ns, sink);
}

void heap_records_lose_frees(HeapRecords *records, uint64_t count) {
        ID_MAP_FOREACH(entry, &records->heaps)
                ((FollowedHeap *) entry->pointer)->frees += count;
}

static FollowedHeap *find_left(const HeapRecords *records) {
        ID_MAP_FOREACH(entry, &records->heaps)
                if (((FollowedHeap *) entry->pointer)->is_left)
                        return entry->pointer;
        return NULL;
}

void heap_records_report(HeapRecords *records, int64_t now_ns, const RecordSink *sink) {
        for (FollowedHeap *heap; (heap = find_left(records)); forget(records, heap))
                push_state(records, heap, HEAP_IS_LEFT, now_ns, sink);
        ID_MAP_FOREACH(entry, &records->heaps)
                push_state(records, entry->pointer, HEAP_IS_FOLLOWED, now_ns, sink);
}

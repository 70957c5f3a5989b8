#include "daemon/records/record.h"

CapturedRecord *record_new(RecordKind kind, size_t data_bytes) {
        CapturedRecord *record = malloc(sizeof *record + data_bytes);
        if (record) {
                memset(record, 0, sizeof *record);
                record->kind = kind;
                record->size_bytes = sizeof *record + data_bytes;
        }
        return record;
}

void record_free(CapturedRecord *record) {
        if (record && record->kind == RECORD_SAMPLE)
                event_type_unref(record->sample.subject.event_type);
        if (record && record->kind == RECORD_MAPPING)
                mapping_source_unref(record->mapping.source);
        if (record && record->kind == RECORD_SNAPSHOT) {
                process_facts_deinit(&record->snapshot.facts);
                address_space_deinit(&record->snapshot.address_space);
        }
        if (record && record->kind == RECORD_PLACEMENT)
                free(record->placement.cgroup);
        free(record);
}

static const void *take_copy(uint8_t **room, const void *data, size_t size) {
        void *copy = *room;
        if (size > 0)
                memcpy(copy, data, size);
        *room += size;
        return copy;
}

static size_t pointed_bytes(const CapturedSample *sample) {
        size_t bytes = (sample->kernel_frame_count + sample->user.chain_count) * sizeof(uint64_t);

        FOREACH_ARRAY(stack, sample->user.stacks, ELEMENTSOF(sample->user.stacks))
                bytes += stack->size;
        return bytes + sample->interpreted.size + sample->subject.payload.size;
}

CapturedRecord *record_borrow_sample(const CapturedSample *sample) {
        CapturedRecord *record = record_new(RECORD_SAMPLE, 0);
        if (record) {
                record->sample = *sample;
                record->size_bytes += pointed_bytes(sample);
                record->borrows = true;
                event_type_ref(sample->subject.event_type);
        }
        return record;
}

CapturedRecord *record_new_sample(const CapturedSample *sample) {
        size_t kernel_bytes = sample->kernel_frame_count * sizeof(uint64_t);
        size_t chain_bytes = sample->user.chain_count * sizeof(uint64_t);
        CapturedRecord *record = record_new(RECORD_SAMPLE, pointed_bytes(sample));
        if (!record)
                return NULL;

        CapturedSample *copy = &record->sample;
        uint8_t *room = (uint8_t *) record->data;
        *copy = *sample;
        copy->kernel_frames = take_copy(&room, sample->kernel_frames, kernel_bytes);
        copy->user.chain = take_copy(&room, sample->user.chain, chain_bytes);
        FOREACH_ARRAY(stack, copy->user.stacks, ELEMENTSOF(copy->user.stacks))
                stack->data = take_copy(&room, stack->data, stack->size);
        copy->interpreted.data = take_copy(&room, sample->interpreted.data, sample->interpreted.size);
        copy->subject.payload.data =
                take_copy(&room, sample->subject.payload.data, sample->subject.payload.size);
        event_type_ref(copy->subject.event_type);
        return record;
}

void record_queue_deinit(RecordQueue *queue) {
        while (queue->head < queue->records.count)
                record_free(record_queue_pop(queue));
        ARRAY_DEINIT(&queue->records);
}

int record_queue_push(RecordQueue *queue, CapturedRecord *record) {
        if (queue->head > queue->records.count / 2) {
                queue->records.count -= queue->head;
                memmove(queue->records.items, queue->records.items + queue->head,
                        queue->records.count * sizeof(CapturedRecord *));
                queue->head = 0;
        }
        if (!record || ARRAY_APPEND(&queue->records, record) < 0) {
                record_free(record);
                return -ENOMEM;
        }
        record->arrival = queue->arrivals++;
        queue->size_bytes += record->size_bytes;
        queue->borrowed_bytes += record->borrows ? record->size_bytes : 0;
        return 0;
}

static int compare_time(const void *a, const void *b) {
        const CapturedRecord *x = *(CapturedRecord *const *) a, *y = *(CapturedRecord *const *) b;
        return x->time_ns != y->time_ns ? CMP(x->time_ns, y->time_ns) : CMP(x->arrival, y->arrival);
}

void record_queue_sort_by_time(RecordQueue *queue) {
        if (queue->head < queue->records.count)
                qsort(queue->records.items + queue->head, queue->records.count - queue->head,
                      sizeof(CapturedRecord *), compare_time);
}

void record_queue_sort_last(RecordQueue *queue, size_t count) {
        CapturedRecord **records = queue->records.items;

        for (size_t i = queue->records.count - count; i < queue->records.count; i++) {
                CapturedRecord *record = records[i];
                size_t place = i;
                for (; place > queue->head && records[place - 1]->time_ns > record->time_ns; place--)
                        records[place] = records[place - 1];
                records[place] = record;
        }
}

/* Takes the borrower. */
static CapturedRecord *stop_borrowing(CapturedRecord *borrower) {
        CapturedRecord *copy = record_new_sample(&borrower->sample);

        borrower->borrows = false;
        if (!copy) {
                borrower->sample =
                        (CapturedSample){ borrower->sample.subject, .cgroup_id = borrower->sample.cgroup_id };
                return borrower;
        }
        memcpy(copy, borrower, offsetof(CapturedRecord, sample));
        record_free(borrower);
        return copy;
}

void record_queue_stop_borrowing(RecordQueue *queue) {
        for (size_t i = queue->records.count; queue->borrowed_bytes > 0; i--) {
                CapturedRecord **record = &queue->records.items[i - 1];
                if ((*record)->borrows) {
                        queue->borrowed_bytes -= (*record)->size_bytes;
                        *record = stop_borrowing(*record);
                }
        }
}

CapturedRecord *record_queue_peek(const RecordQueue *queue, int64_t before_ns) {
        CapturedRecord *record =
                queue->head < queue->records.count ? queue->records.items[queue->head] : NULL;
        return record && record->time_ns < before_ns ? record : NULL;
}

CapturedRecord *record_queue_pop(RecordQueue *queue) {
        CapturedRecord *record = queue->records.items[queue->head++];
        queue->size_bytes -= record->size_bytes;
        queue->borrowed_bytes -= record->borrows ? record->size_bytes : 0;
        return record;
}

#include "daemon/capture/waits/wait-records.h"

CapturedRecord *wait_record_new(const struct sample *raw, CapturedSample sample) {
        const uint64_t instruction_pointer = raw->registers[SAMPLE_REGISTER_PC];

        if (raw->has_registers && sample.user.chain_count == 0) {
                sample.user.chain = &instruction_pointer;
                sample.user.chain_count = 1;
        }
        return bpf_sample_record(raw, &sample);
}

static CapturedRecord *copy_record(const CapturedRecord *record) {
        CapturedRecord *copy = record ? record_new_sample(&record->sample) : NULL;
        if (copy) {
                copy->pid = record->pid;
                copy->tid = record->tid;
                copy->cpu = record->cpu;
                copy->comm = record->comm;
        }
        return copy;
}

static void push_part(CapturedRecord *record, int64_t end_ns, SampleSubject subject, const RecordSink *sink) {
        if (record) {
                record->time_ns = end_ns - 1;
                record->sample.subject = subject;
        }
        if (record_queue_push(sink->queue, record) < 0)
                sink->losses->by_reason[LOSS_NO_MEMORY].other_records++;
}

void wait_record_push(CapturedRecord *record, WaitParts parts, const RecordSink *sink) {
        if (parts.blocked_ns > 0)
                push_part(parts.runnable_ns > 0 ? copy_record(record) : TAKE_PTR(record), parts.woken_ns,
                          (SampleSubject){ .kind = SUBJECT_WAIT, .wait_ns = parts.blocked_ns }, sink);
        if (parts.runnable_ns > 0)
                push_part(TAKE_PTR(record), parts.end_ns,
                          (SampleSubject){
                                  .kind = SUBJECT_WAIT, .wait_ns = parts.runnable_ns, .is_runnable = true },
                          sink);
        record_free(record);
}

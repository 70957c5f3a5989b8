/* Turns a thread's time off its CPU into records. */
#pragma once

#include "daemon/capture/sampler/bpf-sampler.h"

/* The blocked part ends at `woken_ns`, the runnable part at `end_ns`. Either may weigh nothing. */
typedef struct WaitParts {
        int64_t woken_ns, end_ns;
        uint64_t blocked_ns, runnable_ns;
} WaitParts;

/* The parts of a wait that lie in [from_ns, end_ns). `woken_ns` is 0 if the thread has not been woken. */
static inline WaitParts wait_parts_between(int64_t from_ns, int64_t woken_ns, int64_t end_ns) {
        from_ns = MIN(from_ns, end_ns);
        woken_ns = woken_ns == 0 ? end_ns : MIN(MAX(woken_ns, from_ns), end_ns);
        return (WaitParts){ .woken_ns = woken_ns,
                            .end_ns = end_ns,
                            .blocked_ns = (uint64_t) (woken_ns - from_ns),
                            .runnable_ns = (uint64_t) (end_ns - woken_ns) };
}

/* Copies the sample. A thread whose frame pointers were not followed gets its instruction pointer. */
CapturedRecord *wait_record_new(const struct sample *raw, CapturedSample sample);

/* Takes the record, which may be NULL, and queues it once for each part. */
void wait_record_push(CapturedRecord *record, WaitParts parts, const RecordSink *sink);

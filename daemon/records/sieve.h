/* Takes records out of a batch that has just been drained, before anything is spent on them. */
#pragma once

#include "daemon/records/record-sink.h"

/* A process that began and ended in the batch, with no sample, thread or child, would leave no trace anyway.
 * The batch has all records before `until_ns`. Returns how many such processes there were. */
size_t sieve_drop_brief_processes(RecordQueue *batch, int64_t until_ns);

/* For a batch with a gap in its side-band records. The code of a process that was changing it just then is
 * not known, so its samples are counted as lost. */
void sieve_drop_doubtful_samples(const RecordSink *sink);

/* Counts all as lost to MaxCPU, with what the rings had no room for. */
void sieve_drop_all(const RecordSink *sink);

/* The waits that have not ended: it writes their elapsed parts, and remembers how far, so that no part is
 * counted twice. */
#pragma once

#include "daemon/records/record-sink.h"

typedef struct OpenWaits OpenWaits;

/* The link of the iterator, the map of threads and the errands are only lent. */
int open_waits_new(int iterator_fd, int threads_fd, int interpreters_fd, size_t max_stack_bytes,
                   Errands *errands, OpenWaits **ret);
void open_waits_free(OpenWaits *waits);

/* Runs the iterator, and makes records of all that it lists up to this moment. The last one is a
 * RECORD_WAITS_LISTED, even after a failure. */
int open_waits_list(OpenWaits *waits);

/* Hands over those records. */
void open_waits_drain(OpenWaits *waits, const RecordSink *sink);

/* How far the wait that began at `since_ns` has been written; 0 if not at all. */
int64_t open_waits_written_until(const OpenWaits *waits, uint32_t tid, uint64_t since_ns);

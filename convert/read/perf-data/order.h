/* Puts a perf.data's records in order of time. perf copies one CPU's buffer after another, in rounds, and all
 * that is older than the newest record of one round has come by the end of the next. Zero it, then set
 * `container`. Errors are those of reader.h. */
#pragma once

#include "common/nettrace/time-queue.h"
#include "convert/read/perf-data/fields.h"

typedef struct PerfOrder {
        PerfContainer *container;
        TimeQueue queue;
        size_t queued_bytes;
        int64_t due_ns, round_ns, newest_ns;
        void *given;
        bool ended;
} PerfOrder;

void perf_order_deinit(PerfOrder *order);

/* Returns 1 with a record, which is valid until the next call; or 0 at the end. */
int perf_order_next(PerfOrder *order, Error *error, PerfDataRecord *ret);

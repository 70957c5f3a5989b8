/* A closed chunk's summaries lie at its end, in frames that zstd skips (docs/store-format.md). */
#pragma once

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/cursor.h"

/* A summary tells the CPU time of each such span of wall time. */
#define SUMMARY_SLOT_NS (10 * NS_PER_SEC)
#define HOUR_SUMMARY_SLOT_NS (300 * NS_PER_SEC)

typedef struct SummaryFacts {
        bool is_of_hour; /* it also covers the chunks before its own */
        bool has_thread_names;
        int64_t since_ns; /* of an hour's: the start of the first of those */
} SummaryFacts;

/* Such a chunk has the summary of the hour that ends in it. */
static inline bool chunk_ends_an_hour(int64_t start_ns, int64_t end_ns) {
        return start_ns / (3600 * NS_PER_SEC) != end_ns / (3600 * NS_PER_SEC);
}

/* Compresses a NetTrace stream into such a frame. An hour's goes just before the chunk's own. */
int summary_frame_append(Buffer *frames, SummaryFacts facts, Bytes stream);

typedef struct SummaryFrame {
        SummaryFacts facts;
        uint64_t offset, size_bytes; /* of the compressed stream */
} SummaryFrame;

/* Returns false if the chunk has none. The descriptor's position stays. */
bool summary_frame_find(int chunk_fd, bool of_hour, SummaryFrame *ret);

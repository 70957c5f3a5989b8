/* Sums up the CPU time of a chunk, or of an hour's chunks, by program, cgroup and thread name, and the
 * losses, marks and levels, as a small NetTrace stream of its own. A chunk is whole without one, so a summary
 * that fails is only left out: all functions take NULL. */
#pragma once

#include "daemon/chunks/chunk-encoder.h"
#include "daemon/chunks/level-summary.h"

typedef struct ChunkSummary ChunkSummary;

typedef struct SummaryOptions {
        bool is_of_hour;
        int64_t start_ns, period_ns; /* as in the writer's header */
        int64_t offset_ns;           /* wall time less monotonic time */
} SummaryOptions;

/* Takes a new writer with the header of its first chunk. */
ChunkSummary *chunk_summary_new(NettraceWriter *writer, SummaryOptions options);
void chunk_summary_free(ChunkSummary *summary);

/* Takes any, and keeps what it needs. */
void chunk_summary_add_sample(ChunkSummary *summary, const UnwoundSample *sample);
/* `value` is that of all the holder's processes. */
void chunk_summary_set_level(ChunkSummary *summary, int64_t time_ns, const Holder *holder, uint64_t value);
void chunk_summary_add_loss(ChunkSummary *summary, int64_t time_ns, const NettracedLoss *loss);

/* Appends its frame to those that follow the chunk, or nothing. */
void chunk_summary_finish(ChunkSummary *summary, int64_t end_ns, Buffer *frames);

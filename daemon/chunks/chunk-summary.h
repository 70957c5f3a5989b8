/* Sums up a chunk's CPU time by program and cgroup, and its losses, as a small NetTrace stream of its own. A
 * chunk is whole without one, so a summary that fails is only left out: all functions take NULL. */
#pragma once

#include "daemon/chunks/chunk-encoder.h"

typedef struct ChunkSummary ChunkSummary;

/* Takes a new writer with the chunk's header. `offset_ns` is wall time less monotonic time. */
ChunkSummary *chunk_summary_new(NettraceWriter *writer, int64_t period_ns, int64_t offset_ns);
void chunk_summary_free(ChunkSummary *summary);

void chunk_summary_add_tick(ChunkSummary *summary, const UnwoundSample *sample);
void chunk_summary_add_loss(ChunkSummary *summary, int64_t time_ns, const NettracedLoss *loss);

/* Gives the frame that follows the chunk, or nothing. It is the summary's own. */
Bytes chunk_summary_finish(ChunkSummary *summary, int64_t end_ns);

/* A closed chunk's summary lies at its end, in a frame that zstd skips (docs/store-format.md). */
#pragma once

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/cursor.h"

/* A summary tells the CPU time of each such span of wall time. */
#define SUMMARY_SLOT_NS (10 * NS_PER_SEC)

/* Compresses a NetTrace stream into such a frame. */
int summary_frame_append(Buffer *frame, Bytes stream);

/* Moves to the compressed summary of a chunk, and gives its size. Returns false, and stays, if it has none.
 */
bool summary_frame_seek(int chunk_fd, uint64_t *ret_size_bytes);

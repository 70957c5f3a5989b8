/* Finishes a chunk that a crash left open. */
#pragma once

#include "common/store/layout.h"
#include "daemon/store/compressor.h"

/* Keeps every whole block and closes the chunk at its last event; a crash in here loses nothing either.
 * Returns 1 with `chunk` updated, or 0 if the file held nothing and is gone. */
int recover_chunk(int dir_fd, Compressor *compressor, StoreChunk *chunk);

/* A chunk that was read to its end with a catalog of its own, so that any thread could do it. As a reader, it
 * gives the job the same events and ids as the file would have. */
#pragma once

#include "convert/read/bytes/reader.h"

typedef struct DecodedChunk DecodedChunk;

/* Takes the descriptor. Gives NULL for all but a whole and plain chunk of a usual size, and once `stop` is
 * set: the job then reads the file itself, and so tells of any fault in its own way. */
DecodedChunk *decoded_chunk_new(int fd, uint64_t max_bytes, const ReadOptions *options,
                                const _Atomic bool *stop);
void decoded_chunk_free(DecodedChunk *chunk);

/* Takes the chunk, also on failure. The context must have no warnings yet. */
int decoded_chunk_open(DecodedChunk *chunk, ReadContext *context, Reader **ret);

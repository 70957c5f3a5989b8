/* Sets a stream's content aside for later, compressed, in a temporary file that has no name. */
#pragma once

#include "convert/read/bytes/byte-stream.h"

/* Reads `source` to its end, or `max_bytes` of it. The copy is cut short if that is. What must not reach a
 * disk stays `in_memory`. */
int spool(ByteStream *source, uint64_t max_bytes, bool in_memory, Error *error, ByteStream **ret_copy);

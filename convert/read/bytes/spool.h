/* Sets a stream's content aside for later, compressed, in a temporary file that has no name. */
#pragma once

#include "convert/read/bytes/byte-stream.h"

/* Reads `source` to its end. The copy is cut short if that is. */
int spool(ByteStream *source, Error *error, ByteStream **ret_copy);

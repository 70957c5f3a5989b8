/* Takes the compression and the zips off an input. Errors are those of input.h. */
#pragma once

#include "convert/read/bytes/reader.h"

/* The stream is a zip, at the first member that shows it to be perfcollect's. There is no head. */
#define UNWRAPPED_PERFCOLLECT 1

/* Puts a stream on top of `*stream` for each layer, also on failure, and gives the head of what is inside.
 * Of a zip, that is the first member that is a trace or is wrapped itself. */
int unwrap(ByteStream **stream, bool (*is_trace)(Bytes head), Error *error, Bytes *ret_head);

/* After the content's last byte: reads each layer to its end, so that no wrong checksum, missing end or
 * second trace goes unnoticed. */
int unwrap_finish(ByteStream *stream, bool (*is_trace)(Bytes head), Error *error);

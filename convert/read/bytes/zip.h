/* A zip, read from front to back, so that it may come from a pipe or be cut short. It is a stream whose
 * content is that of its current member; before the first and after the last, it is empty. */
#pragma once

#include "convert/read/bytes/reader.h"

extern const Compression zip_compression;

bool byte_stream_is_zip(const ByteStream *stream);

/* Moves to the next file, and returns 1. At the end it returns 0, and the stream tells if it is cut short. */
int zip_next_member(ByteStream *stream, Error *error);

/* The current member's path, as the archive has it: never one to open. */
const char *zip_member_path(const ByteStream *stream);

/* Goes back to before the first member, if byte_stream_can_rewind() holds for the inner stream. */
int zip_rewind(ByteStream *stream, Error *error);

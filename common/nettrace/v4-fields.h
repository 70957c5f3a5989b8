/* Turns the field lists of NetTrace versions 3 to 5 into the encoding of version 6, so that one decoder of
 * payloads serves all. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* Objects and arrays within each other. Real events have a few levels; the bound is for our own stack. */
#define NETTRACE_MAX_FIELD_NESTING 32

/* `rest` is what follows the level in a metadata record. Appends the field list, or nothing if it is empty,
 * incomplete, too deep, too big for version 6 or has a type that is unknown. Returns the opcode, or 0. */
uint8_t nettrace_v4_transcode_fields(Cursor rest, Buffer *fields);

/* Prints single values exactly, in forms that serve both JSON and text. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

void scalar_append_signed(Buffer *text, int64_t value);
/* With 0x, so not for JSON. */
void scalar_append_hex(Buffer *text, uint64_t value);
/* Two digits for each byte. */
void scalar_append_bytes(Buffer *text, Bytes bytes);

static inline int64_t scalar_read_zigzag(Cursor *cursor) {
        uint64_t value = cursor_uleb(cursor);
        return (int64_t) ((value >> 1) ^ -(value & 1));
}

/* These read the value too. The caller checks `payload->failed`. */

/* With as few digits as give the value back. NaN and the infinities are strings, as JSON has no such numbers.
 */
void scalar_append_float(Buffer *text, Cursor *payload);
void scalar_append_double(Buffer *text, Cursor *payload);
/* .NET's System.Decimal. */
void scalar_append_decimal(Buffer *text, Cursor *payload);
/* A Windows FILETIME, as a string in RFC 3339. */
void scalar_append_time(Buffer *text, Cursor *payload);
void scalar_append_guid(Buffer *text, Cursor *payload);

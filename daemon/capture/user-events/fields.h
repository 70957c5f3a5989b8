/* Writes NetTrace v6 field lists, and the values that need converting. Strings become UTF-16, since
 * TraceEvent takes each byte of UTF-8 for a character. Running out of memory shows in the buffer. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/nettrace/format.h"

/* A list is a u16 count and the fields. The type's codes go between these two. */
size_t field_begin(Buffer *list, Bytes name);
void field_end(Buffer *list, size_t begun);

/* For sizes of 1, 2, 4 and 8. */
NettraceType field_integer_type(size_t size_bytes, bool is_signed);

/* What ends at its first NUL, or else with the bytes. A unit of 1, 2 or 4 bytes makes it UTF-8, 16 or 32. */
void value_append_string(Buffer *payload, Bytes units, size_t unit_bytes);
void value_append_latin1(Buffer *payload, Bytes text);

/* The count, and as many whole elements as there are. */
void value_append_array(Buffer *payload, Bytes elements, size_t element_bytes);

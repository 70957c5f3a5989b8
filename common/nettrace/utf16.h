/* The strings of the .NET runtime's streams and messages. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* Reads UTF-16LE through its closing NUL, and appends it as UTF-8 with no NUL. A lone surrogate becomes
 * U+FFFD. */
void utf16_read(Cursor *cursor, Buffer *text);

/* One unit, or a pair. What lies beyond Unicode becomes U+FFFD. */
void utf16_append_character(Buffer *units, uint32_t code_point);

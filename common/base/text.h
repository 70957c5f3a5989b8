/* Turns any bytes into text that is safe where it is going, and reads numbers from text. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* Valid UTF-8: each bad byte, and each NUL, becomes U+FFFD. */
void text_append_utf8(Buffer *buffer, Bytes text);

/* The next character of UTF-8: U+FFFD for a bad byte, and 0 at the end. */
uint32_t text_read_character(Cursor *text);

/* For a terminal, a log or a label: bad bytes become \xNN, and so do those of control, bidirectional and
 * invisible characters. */
void text_append_printable(Buffer *buffer, Bytes text);

/* The same for a frame of a folded stack. That format has no escapes, so semicolons become colons. */
void text_append_folded(Buffer *buffer, Bytes text);

/* A JSON string, with its quotes. Those characters are escaped here too. */
void text_append_json(Buffer *buffer, Bytes text);

/* The same for each string of a JSON document that has no line breaks or tabs; one break ends it. */
void text_append_json_line(Buffer *buffer, Bytes document);

/* Decimal digits and nothing else. Returns -EINVAL or -ERANGE. */
int parse_unsigned(const char *text, uint64_t min, uint64_t max, uint64_t *ret);

/* Bytes, or with K, M, G, T, P or E for powers of 1024; 1.5G is rounded down. Returns -EINVAL or -ERANGE. */
int parse_size(const char *text, uint64_t *ret_bytes);

/* What follows the last slash. */
const char *path_basename(const char *path);

/* Cuts off the white space at both ends, in place. */
char *text_trim(char *text);

/* The lines of a text input: UTF-8, or UTF-16 that has a byte-order mark, with LF or CRLF. Errors are those
 * of reader.h. */
#pragma once

#include "convert/read/bytes/byte-stream.h"

/* A folded line holds a whole stack, and a C++ name can take kilobytes. */
#define MAX_LINE_BYTES (4 * MIB)

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

#define UNMARKED_UTF16 \
        "UTF-16 with no byte-order mark; turn that into UTF-8 with `iconv -f UTF-16LE` or `-f UTF-16BE`"

/* Plain data, which may be moved. */
typedef struct TextLines {
        ByteStream *stream;  /* UTF-8: the caller's, or the decoder */
        ByteStream *decoder; /* owned, or NULL */
        uint64_t number;     /* of the line ahead, from 1 */
        size_t raw_size;     /* of the line that was peeked at */
        Bytes line;          /* that line, while raw_size is not 0 */
        bool unended;        /* that line is the last, and has no line break */
} TextLines;

bool text_is_likely(Bytes head);

/* The stream stays the caller's. */
int text_lines_init(TextLines *lines, ByteStream *stream, Error *error);
void text_lines_deinit(TextLines *lines);

/* Returns 1 with the line ahead, less the white space at its end, or 0 at the end of the text. The line is
 * valid until the next peek. */
int text_lines_peek(TextLines *lines, Error *error, Bytes *ret);

static inline void text_lines_skip(TextLines *lines) {
        byte_stream_skip(lines->stream, TAKE_GENERIC(lines->raw_size, 0));
        lines->number++;
}

/* Enough of the lines ahead to tell a format by; take them one at a time with text_lines_split(). */
int text_lines_preview(TextLines *lines, Error *error, Bytes *ret);
bool text_lines_split(Bytes *preview, Bytes *ret_line);

/* Blames the line ahead: `problem` follows "line N". */
int text_lines_damage(const TextLines *lines, const char *problem, Error *error);

/* A process's name may start with `#` too, so any other such line is a comment only if it can't be read. */
static inline bool line_is_comment(Bytes line) {
        return line.size > 0 && line.data[0] == '#' && (line.size == 1 || line.data[1] == ' ');
}

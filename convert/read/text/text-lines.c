#include "convert/read/text/text-lines.h"

#include <inttypes.h>

#include "common/nettrace/utf16.h"
#include "convert/read/text/text-scan.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PREVIEW_BYTES (64 * KIB)
/* Binary formats have a NUL well before this. */
#define NUL_FREE_BYTES 256
#define MAX_UTF8_BYTES_PER_UNIT 3

typedef enum Encoding {
        ENCODING_UTF8,
        ENCODING_UTF16_LITTLE,
        ENCODING_UTF16_BIG,
} Encoding;

typedef struct Decoder {
        ByteStream stream;
        ByteStream *source;
        bool big_endian;
        Buffer units, text;
} Decoder;

static Encoding encoding_of(Bytes head) {
        if (scan_starts(head, "\xff\xfe"))
                return ENCODING_UTF16_LITTLE;
        if (scan_starts(head, "\xfe\xff"))
                return ENCODING_UTF16_BIG;

        /* With no mark, every other byte of ASCII text is a NUL. */
        Cursor cursor = cursor_make(head.data, head.size, 0);
        bool little = true, big = true;
        for (int i = 0; i < 8; i++) {
                uint8_t first = cursor_u8(&cursor), second = cursor_u8(&cursor);
                little &= first >= '\t' && second == 0;
                big &= first == 0 && second >= '\t';
        }
        return cursor.failed ? ENCODING_UTF8
               : little      ? ENCODING_UTF16_LITTLE
               : big         ? ENCODING_UTF16_BIG
                             : ENCODING_UTF8;
}

bool text_is_likely(Bytes head) {
        Bytes start = scan_before(head, NUL_FREE_BYTES);
        return encoding_of(head) != ENCODING_UTF8 || scan_find_byte(start, 0) == start.size;
}

static int decode(ByteStream *stream, uint8_t *room, size_t size, Error *error, size_t *ret_size) {
        Decoder *decoder = (Decoder *) stream;
        Bytes raw;
        int r = byte_stream_peek(decoder->source, 2 * sizeof(uint16_t), error, &raw);
        if (r < 0)
                return r;

        size_t count = MIN(raw.size / sizeof(uint16_t), size / MAX_UTF8_BYTES_PER_UNIT);
        Cursor cursor = cursor_make(raw.data, raw.size, 0);
        buffer_clear(&decoder->units);
        for (size_t i = 0; i < count; i++) {
                uint16_t unit = cursor_u16(&cursor);
                unit = decoder->big_endian ? __builtin_bswap16(unit) : unit;
                /* The first half of a pair waits for the second. */
                if (i > 0 && i + 1 == count && (unit & 0xfc00) == 0xd800)
                        break;
                buffer_append_u16(&decoder->units, unit != 0 ? unit : 0xfffd);
        }
        byte_stream_skip(decoder->source, count > 0 ? decoder->units.size : raw.size);
        buffer_append_u16(&decoder->units, 0);

        cursor = cursor_make(decoder->units.data, decoder->units.size, 0);
        buffer_clear(&decoder->text);
        utf16_read(&cursor, &decoder->text);
        if (decoder->units.failed || decoder->text.failed)
                return -ENOMEM;

        if (count > 0)
                memcpy(room, decoder->text.data, decoder->text.size);
        else
                stream->cut_short = raw.size > 0 || decoder->source->cut_short;
        *ret_size = decoder->text.size;
        return 0;
}

static void decoder_deinit(ByteStream *stream) {
        buffer_deinit(&((Decoder *) stream)->units);
        buffer_deinit(&((Decoder *) stream)->text);
}

int text_lines_init(TextLines *lines, ByteStream *stream, Error *error) {
        *lines = (TextLines){ .stream = stream, .separator = '\n', .number = 1 };

        Bytes head;
        int r = byte_stream_peek(stream, NUL_FREE_BYTES, error, &head);
        if (r < 0)
                return r;

        Encoding encoding = encoding_of(head);
        if (encoding != ENCODING_UTF8) {
                Decoder *decoder = malloc(sizeof *decoder);
                if (!decoder)
                        return -ENOMEM;
                *decoder = (Decoder){ .stream = { .fill = decode, .deinit = decoder_deinit },
                                      .source = stream,
                                      .big_endian = encoding == ENCODING_UTF16_BIG };
                lines->stream = lines->decoder = &decoder->stream;
        }

        r = byte_stream_peek(lines->stream, PREVIEW_BYTES, error, &head);
        if (r < 0)
                return r;
        if (!scan_contains(head, "\n") && scan_find_byte(head, '\r') + 1 < head.size)
                lines->separator = '\r';
        return 0;
}

void text_lines_deinit(TextLines *lines) {
        byte_stream_free(TAKE_PTR(lines->decoder));
}

static Bytes tidy(Bytes line) {
        /* Files that `cat` has joined have marks in the middle. */
        while (scan_starts(line, BYTE_ORDER_MARK))
                line = scan_from(line, strlen(BYTE_ORDER_MARK));
        return scan_trim_end(line);
}

/* Looks ahead to a line break, the end of the text or the limit, whichever is first. */
static inline int find_line_end(TextLines *lines, Error *error, Bytes *ret_ahead, size_t *ret_end) {
        for (size_t end = 0;;) {
                int r = byte_stream_peek(lines->stream, end + 1, error, ret_ahead);
                if (r < 0)
                        return r;

                bool ended = ret_ahead->size == end;
                end += scan_find_byte(scan_from(*ret_ahead, end), lines->separator);
                if (ended || end < ret_ahead->size || end > MAX_LINE_BYTES) {
                        *ret_end = end;
                        return 0;
                }
        }
}

int text_lines_peek(TextLines *lines, Error *error, Bytes *ret) {
        Bytes ahead;
        size_t end;
        if (lines->raw_size > 0) {
                *ret = lines->line;
                return 1;
        }

        int r = find_line_end(lines, error, &ahead, &end);
        if (r < 0)
                return r;
        if (ahead.size == 0)
                return 0;
        if (end > MAX_LINE_BYTES)
                return text_lines_damage(lines, "is longer than 4 MiB, which is the limit", error);

        lines->unended = end == ahead.size;
        lines->raw_size = MIN(end + 1, ahead.size);
        *ret = lines->line = tidy(scan_before(ahead, end));
        return 1;
}

int text_lines_preview(TextLines *lines, Error *error, Bytes *ret) {
        Bytes ahead;
        size_t end;

        lines->raw_size = 0; /* the window may move */
        int r = find_line_end(lines, error, &ahead, &end);
        if (r < 0 || (r = byte_stream_peek(lines->stream, end + PREVIEW_BYTES, error, &ahead)) < 0)
                return r;

        /* The same lines from a pipe as from a file, and none in part unless the text ends there. */
        if (ahead.size >= end + PREVIEW_BYTES) {
                ahead.size = end + PREVIEW_BYTES;
                ahead.size = scan_find_last(ahead, lines->separator);
        }
        *ret = ahead;
        return 0;
}

bool text_lines_split(const TextLines *lines, Bytes *preview, Bytes *ret_line) {
        if (preview->size == 0)
                return false;

        size_t end = scan_find_byte(*preview, lines->separator);
        *ret_line = tidy(scan_before(*preview, end));
        *preview = scan_from(*preview, end + 1);
        return true;
}

int text_lines_damage(const TextLines *lines, const char *problem, Error *error) {
        return error_set(error, -EBADMSG, "is damaged at byte %" PRIu64 "%s: line %" PRIu64 " %s",
                         lines->stream->offset, lines->decoder ? " of its text as UTF-8" : "", lines->number,
                         problem);
}

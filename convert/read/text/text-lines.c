#include "convert/read/text/text-lines.h"

#include <iconv.h>
#include <inttypes.h>

#include "convert/read/text/text-scan.h"

#define PREVIEW_BYTES (64 * KIB)
/* Binary formats have a NUL well before this. */
#define NUL_FREE_BYTES 256
/* Enough UTF-16 for the mark and a whole character. */
#define DECODER_MIN_BYTES 6

typedef struct Decoder {
        ByteStream stream;
        ByteStream *source;
        iconv_t conversion;
} Decoder;

static bool has_utf16_mark(Bytes head) {
        return scan_starts(head, "\xff\xfe") || scan_starts(head, "\xfe\xff");
}

bool text_is_likely(Bytes head) {
        Bytes start = scan_before(head, NUL_FREE_BYTES);
        return has_utf16_mark(head) || scan_find_byte(start, 0) == start.size;
}

static int decode(ByteStream *stream, uint8_t *room, size_t size, Error *error, size_t *ret_size) {
        Decoder *decoder = (Decoder *) stream;
        Bytes raw;
        int r = byte_stream_peek(decoder->source, DECODER_MIN_BYTES, error, &raw);
        if (r < 0)
                return r;

        char *in = (char *) raw.data, *out = (char *) room;
        size_t unread = raw.size, unused = size;
        bool is_invalid =
                iconv(decoder->conversion, &in, &unread, &out, &unused) == SIZE_MAX && errno == EILSEQ;
        byte_stream_skip(decoder->source, raw.size - unread);
        if (is_invalid)
                return error_damage(error, decoder->source->offset, ": its UTF-16 has half a character");

        *ret_size = size - unused;
        stream->cut_short = *ret_size == 0 && (unread > 0 || decoder->source->cut_short);
        return 0;
}

static void decoder_deinit(ByteStream *stream) {
        (void) iconv_close(((Decoder *) stream)->conversion);
}

int text_lines_init(TextLines *lines, ByteStream *stream, Error *error) {
        *lines = (TextLines){ .stream = stream, .number = 1 };

        Bytes head;
        int r = byte_stream_peek(stream, NUL_FREE_BYTES, error, &head);
        if (r < 0)
                return r;
        if (!text_is_likely(head))
                return error_set(error, -EMEDIUMTYPE, "has NULs in its text, which may be " UNMARKED_UTF16);
        if (!has_utf16_mark(head))
                return 0;

        _cleanup_free_ Decoder *decoder = malloc(sizeof *decoder);
        if (!decoder)
                return -ENOMEM;
        *decoder = (Decoder){ .stream = { .fill = decode, .deinit = decoder_deinit },
                              .source = stream,
                              .conversion = iconv_open("UTF-8", "UTF-16") };
        if ((intptr_t) decoder->conversion == -1)
                return error_set(error, errno,
                                 "is UTF-16, which iconv cannot read here: %m. Save it as UTF-8");
        lines->stream = lines->decoder = &TAKE_PTR(decoder)->stream;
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
                end += scan_find_byte(scan_from(*ret_ahead, end), '\n');
                if (ended || end < ret_ahead->size || end > MAX_LINE_BYTES) {
                        *ret_end = end;
                        return 0;
                }
        }
}

/* A text whose lines end in bare CRs is one line, which could pass for one stack. */
static int refuse_bare_returns(TextLines *lines, size_t end, Error *error, Bytes *ahead) {
        int r = byte_stream_peek(lines->stream, end + strlen("\n") + 1, error, ahead);
        if (r < 0)
                return r;

        bool is_alone = ahead->size <= end + strlen("\n") || end > MAX_LINE_BYTES;
        if (is_alone && scan_contains(tidy(scan_before(*ahead, end)), "\r"))
                return error_set(error, -EMEDIUMTYPE,
                                 "has lines that end in a bare CR. Turn those into LF with `tr '\\r' '\\n'`");
        return 0;
}

int text_lines_peek(TextLines *lines, Error *error, Bytes *ret) {
        Bytes ahead;
        size_t end;
        if (lines->raw_size > 0) {
                *ret = lines->line;
                return 1;
        }

        int r = find_line_end(lines, error, &ahead, &end);
        if (r == 0 && lines->number == 1)
                r = refuse_bare_returns(lines, end, error, &ahead);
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
        if (r < 0)
                return r;
        r = byte_stream_peek(lines->stream, end + PREVIEW_BYTES, error, &ahead);
        if (r < 0)
                return r;

        /* The same lines from a pipe as from a file, and none in part unless the text ends there. */
        if (ahead.size >= end + PREVIEW_BYTES) {
                ahead.size = end + PREVIEW_BYTES;
                ahead.size = scan_find_last(ahead, '\n');
        }
        *ret = ahead;
        return 0;
}

bool text_lines_split(Bytes *preview, Bytes *ret_line) {
        if (preview->size == 0)
                return false;

        size_t end = scan_find_byte(*preview, '\n');
        *ret_line = tidy(scan_before(*preview, end));
        *preview = scan_from(*preview, end + 1);
        return true;
}

int text_lines_damage(const TextLines *lines, const char *problem, Error *error) {
        return error_damage(error, lines->stream->offset, "%s: line %" PRIu64 " %s",
                            lines->decoder ? " of its text as UTF-8" : "", lines->number, problem);
}

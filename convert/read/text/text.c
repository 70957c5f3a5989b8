#include "convert/read/text/text.h"

#include "convert/read/text/foreign.h"
#include "convert/read/text/text-scan.h"

static const TextFormat *const formats[] = { &perf_script_text, &folded_text, &json_profile_text,
                                             &bpftrace_text,    &bcc_text,    &dtrace_text };

static const TextFormat *find_format(Bytes preview) {
        const TextFormat *best = NULL;
        size_t best_score = 0;
        FOREACH_ARRAY(format, formats, ELEMENTSOF(formats)) {
                size_t score = (*format)->score(preview);
                if (score > best_score) {
                        best = *format;
                        best_score = score;
                }
        }
        return best;
}

bool text_may_be_trace(Bytes head) {
        if (!text_is_likely(head))
                return false;
        /* These hide the first record: UTF-16, the comments of `perf script --header`, a long folded line. */
        if (scan_find_byte(head, 0) < head.size || scan_contains(head, "# captured on") ||
            (head.size >= READER_HEAD_BYTES && !scan_contains(head, "\n") && scan_contains(head, ";")))
                return true;
        return find_format(head.size < READER_HEAD_BYTES ? head
                                                         : scan_before(head, scan_find_last(head, '\n')));
}

/* perf's header has a few lines for each CPU. */
#define MAX_HEADER_LINES 100000

/* Returns 0 if there is nothing else. */
static int skip_comments(TextLines *lines, Error *error) {
        for (size_t count = 0;; text_lines_skip(lines)) {
                if (count++ > MAX_HEADER_LINES)
                        return error_set(
                                error, -EMEDIUMTYPE,
                                "opens with over %d comments and blank lines, as no trace does. Remove them",
                                MAX_HEADER_LINES);

                Bytes ahead, line;
                int r = byte_stream_peek(lines->stream, READER_HEAD_BYTES, error, &ahead);
                if (r < 0 || !text_lines_split(&ahead, &line))
                        return MIN(r, 0);
                /* Judged by its start, since JSON may be one line of any length. */
                if (line.size > 0 && !line_is_comment(line))
                        return 1;
                r = text_lines_peek(lines, error, &line);
                if (r <= 0)
                        return r;
        }
}

static int open_text(ByteStream *stream, ReadContext *context, Error *error, Reader **ret) {
        _cleanup_(text_lines_deinit) TextLines lines = { 0 };
        Bytes preview;

        int r = text_lines_init(&lines, stream, error);
        if (r < 0)
                return r;
        r = byte_stream_peek(lines.stream, READER_HEAD_BYTES, error, &preview);
        if (r < 0)
                return r;
        const char *otherwise = foreign_describe(preview);

        r = skip_comments(&lines, error);
        if (r == 0 && !lines.stream->cut_short)
                return error_set(error, -ENOMSG,
                                 "holds only comments and blank lines, so there are no samples in it");
        if (r < 0)
                return r;
        r = text_lines_preview(&lines, error, &preview);
        if (r < 0)
                return r;

        const TextFormat *best = find_format(preview);
        if (best)
                return best->open(&lines, context, error, ret);
        if (lines.stream->cut_short && preview.size < READER_HEAD_BYTES)
                return -ENODATA;
        /* A first line past the limit hides its format. */
        r = otherwise == foreign_plain_text ? text_lines_peek(&lines, error, &preview) : 0;
        if (r < 0)
                return r;
        return foreign_refuse(otherwise, error);
}

const InputFormat text_input = { .recognises = text_is_likely, .open = open_text };

#include "convert/read/sources/input.h"

#include <assert.h>

#include "convert/read/perf-data/perf-data.h"
#include "convert/read/perf/perfcollect.h"
#include "convert/read/profiles/profile.h"
#include "convert/read/sources/unwrap.h"
#include "convert/read/text/foreign.h"
#include "convert/read/text/text.h"

static const InputFormat *const formats[] = { &runtime_trace_input, &nettrace_input, &perf_data_input,
                                              &pprof_input, &text_input };

struct Input {
        ByteStream *stream; /* NULL for a decoded chunk */
        ReadContext context;
        Reader *reader;
        Span earlier_span; /* of the traces before the reader's */
};

static const InputFormat *find_format(Bytes head) {
        FOREACH_ARRAY(format, formats, ELEMENTSOF(formats))
                if ((*format)->recognises(head))
                        return *format;
        return NULL;
}

static bool is_trace(Bytes head) {
        const InputFormat *format = find_format(head);
        return format && (format != &text_input || text_may_be_trace(head));
}

static int explain_offset(const Input *input, int code, Error *error) {
        if (code == -EBADMSG && error->has_offset && input->stream && input->stream->inner)
                return error_set(error, code, "%s (the offset is in the unpacked data)", error->message);
        return code;
}

int input_new(int fd, uint64_t max_bytes, Catalog *catalog, const ReadOptions *options, Error *error,
              Input **ret) {
        _cleanup_(input_freep) Input *input = calloc(1, sizeof *input);
        if (!input) {
                closep(&fd);
                return -ENOMEM;
        }
        input->context = (ReadContext){ .catalog = catalog, .options = options };
        input->earlier_span = SPAN_NONE;

        Bytes head;
        int r = byte_stream_from_fd(fd, max_bytes, &input->stream);
        if (r < 0)
                return r;
        r = unwrap(&input->stream, is_trace, error, &head);
        if (r < 0)
                return r;
        if (r == UNWRAPPED_PERFCOLLECT) {
                r = perfcollect_open(input->stream, &input->context, error, &input->reader);
                if (r == 0)
                        *ret = TAKE_PTR(input);
                return r;
        }
        if (head.size == 0 && input->stream->cut_short)
                return -ENODATA;
        if (head.size == 0)
                return error_set(error, -EMEDIUMTYPE, "is empty, so there are no samples in it");

        const InputFormat *format = find_format(head);
        if (!format)
                return foreign_refuse(foreign_describe(head), error);
        r = format->open(input->stream, &input->context, error, &input->reader);
        if (r < 0)
                return explain_offset(input, r, error);

        *ret = TAKE_PTR(input);
        return 0;
}

int input_from_chunk(DecodedChunk *chunk, Catalog *catalog, Input **ret) {
        _cleanup_(input_freep) Input *input = calloc(1, sizeof *input);
        if (!input) {
                decoded_chunk_free(chunk);
                return -ENOMEM;
        }
        input->context.catalog = catalog;
        input->earlier_span = SPAN_NONE;

        int r = decoded_chunk_open(chunk, &input->context, &input->reader);
        if (r == 0)
                *ret = TAKE_PTR(input);
        return r;
}

void input_free(Input *input) {
        if (!input)
                return;
        if (input->reader)
                input->reader->free(input->reader);
        byte_stream_free(input->stream);
        warnings_deinit(&input->context.warnings);
        free(input);
}

/* Returns 1 if another trace follows. Reading on to the end also has the compression's checksum checked. */
static int open_following(Input *input, Error *error) {
        Bytes head;
        int r = byte_stream_peek(input->stream, READER_HEAD_BYTES, error, &head);
        if (r < 0)
                return r;
        if (head.size == 0)
                return unwrap_finish(input->stream, is_trace, error);

        const InputFormat *format = find_format(head);
        if (!format || format == &text_input)
                return error_damage(error, input->stream->offset, ": data follows the end of the trace");

        Reader *following;
        r = format->open(input->stream, &input->context, error, &following);
        if (r < 0)
                return r;
        input->earlier_span = input_span(input);
        input->reader->free(input->reader);
        input->reader = following;
        return 1;
}

bool input_awaits_options(const Input *input) {
        return input->reader->begin;
}

int input_begin(Input *input, Error *error) {
        assert(input_awaits_options(input));

        int r = TAKE_PTR(input->reader->begin)(input->reader, error);
        return r < 0 ? explain_offset(input, r, error) : 0;
}

int input_check_value_type(Catalog *catalog, uint32_t type, Error *error) {
        Recording *recording = &catalog->recording;

        if (!TAKE_GENERIC(recording->has_samples, true))
                recording->value_type = type;
        if (type == recording->value_type || catalog_can_add(catalog, type, recording->value_type))
                return 1;

        const char *own = catalog_unit_of(catalog, type),
                   *other = catalog_unit_of(catalog, recording->value_type);
        if (streq(own, other)) {
                own = catalog_text(catalog, catalog_value_type(catalog, type)->name);
                other = catalog_text(catalog, catalog_value_type(catalog, recording->value_type)->name);
        }
        return error_set(error, -EDOM,
                         "counts %.80s, which can't be added to the %.80s of another input. Convert "
                         "them one at a time",
                         own, other);
}

int input_next(Input *input, Error *error, Event *ret) {
        int r = input_awaits_options(input) ? input_begin(input, error) : 0;
        if (r < 0)
                return r;
        do
                r = input->reader->next(input->reader, error, ret);
        while (r == 0 && input->stream && (r = open_following(input, error)) > 0);
        if (r > 0 && ret->kind == EVENT_SAMPLE)
                return input_check_value_type(input->context.catalog, ret->sample.type, error);
        return r < 0 ? explain_offset(input, r, error) : r;
}

Span input_span(const Input *input) {
        return span_union(input->earlier_span, input->reader->span);
}

uint32_t input_event_choices(const Input *input) {
        return input->reader->event_choices;
}

LifeEvidence input_lives(const Input *input) {
        return input->reader->lives;
}

const Warnings *input_warnings(const Input *input) {
        return &input->context.warnings;
}

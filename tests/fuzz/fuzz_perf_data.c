/* The input is a perf.data. It is read for each thing that a job may want, and once as from a pipe. */
#include "convert/read/perf-data/perf-data.h"
#include "tests/fuzz/fuzz-events.h"
#include "tests/fuzz/fuzz.h"

typedef struct MemoryStream {
        ByteStream stream;
        Cursor content;
} MemoryStream;

static int fill(ByteStream *stream, uint8_t *room, size_t size, Error *error, size_t *ret_size) {
        Cursor *content = &((MemoryStream *) stream)->content;

        /* Small pieces, so that records lie across them. */
        *ret_size = MIN(cursor_remaining(content), (size_t) 1000);
        cursor_copy(content, room, *ret_size);
        return 0;
}

static void read_events(ByteStream *stream, ReadOptions options) {
        _cleanup_(catalog_deinit) Catalog catalog = { 0 };
        ReadContext context = { .catalog = &catalog, .options = &options };
        Error error = { 0 };
        Reader *reader;
        Event event;

        if (catalog_init(&catalog) < 0)
                abort();
        if (perf_data_input.open(stream, &context, &error, &reader) < 0)
                return;

        int r = reader->begin(reader, &error);
        for (int64_t last_ns = reader->span.start_ns; r >= 0 && reader->next(reader, &error, &event) > 0;) {
                fuzz_check_event(&catalog, &event);
                if (event.time_ns < TAKE_GENERIC(last_ns, event.time_ns))
                        abort();
        }
        reader->free(reader);
        warnings_deinit(&context.warnings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        static const ReadOptions jobs[] = { { .blocked = true }, { .records = true } };
        MemoryStream piped = { .stream.fill = fill, .content = cursor_make(data, size, 0) };

        read_events(&piped.stream, (ReadOptions){ 0 });
        buffer_deinit(&piped.stream.window);

        FOREACH_ARRAY(options, jobs, ELEMENTSOF(jobs)) {
                _cleanup_(byte_stream_freep) ByteStream *file = NULL;
                if (byte_stream_from_fd(fuzz_input_file(data, size), UINT64_MAX, &file) < 0)
                        abort();
                read_events(file, *options);
        }
        return 0;
}

#include "convert/write/writer.h"

int writer_new(const WriterType *type, const Catalog *catalog, WriterOptions options, int fd, Writer **ret) {
        Writer *writer = calloc(1, type->size_bytes);
        if (!writer)
                return -ENOMEM;
        *writer = (Writer){ type, catalog, options, { .fd = fd, .max_bytes = options.max_bytes } };
        *ret = writer;
        return 0;
}

void writer_free(Writer *writer) {
        if (!writer)
                return;
        writer->type->deinit(writer);
        buffer_deinit(&writer->output.pending);
        ARRAY_DEINIT(&writer->held);
        free(writer);
}

const char *writer_time_kind(const Writer *writer) {
        unsigned kinds = writer->sample_kinds;

        if (writer->catalog->recording.weight_unit != CATALOG_NONE)
                return NULL;
        if (kinds & 1U << SAMPLE_THREAD)
                return "thread";
        if (kinds & 1U << SAMPLE_BLOCKED)
                return kinds & 1U << SAMPLE_CPU ? "wall" : "blocked";
        return "cpu";
}

const char *writer_unit(const Writer *writer) {
        uint32_t unit = writer->catalog->recording.weight_unit;
        return unit != CATALOG_NONE ? catalog_text(writer->catalog, unit) : "nanoseconds";
}

int64_t writer_held_ns(const Writer *writer, Span span) {
        int64_t held_ns = 0;

        ARRAY_FOREACH(part, &writer->held)
                if (part->start_ns < span.end_ns && part->end_ns > span.start_ns)
                        held_ns += MIN(part->end_ns, span.end_ns) - MAX(part->start_ns, span.start_ns);
        return held_ns;
}

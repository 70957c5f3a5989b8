#include "convert/write/base/writer.h"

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
        coverage_deinit(&writer->coverage);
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

uint64_t writer_fill_gaps(const Writer *writer, uint32_t thread, uint64_t weight) {
        const Process *process =
                catalog_process(writer->catalog, catalog_thread(writer->catalog, thread)->process);
        return writer->options.fills_gaps ? coverage_fill_gaps(&writer->coverage, process->host, weight)
                                          : weight;
}

#include "convert/write/base/writer.h"

int writer_new(const WriterType *type, const Catalog *catalog, WriterOptions options, int fd, Writer **ret) {
        Writer *writer = calloc(1, type->size_bytes);
        if (!writer)
                return -ENOMEM;
        *writer = (Writer){ .type = type,
                            .catalog = catalog,
                            .options = options,
                            .output = { .fd = fd, .max_bytes = options.max_bytes } };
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
        unsigned kinds = writer->time_kinds;

        if (!value_type_is_time(writer->catalog->recording.value_type))
                return NULL;
        if (kinds & 1U << VALUE_THREAD)
                return value_types[VALUE_THREAD].name;
        if (kinds & 1U << VALUE_BLOCKED)
                return kinds & 1U << VALUE_CPU ? "wall" : value_types[VALUE_BLOCKED].name;
        return value_types[VALUE_CPU].name;
}

ValueType writer_value_type(const Writer *writer) {
        const Catalog *catalog = writer->catalog;
        const SampleType *type = catalog_value_type(catalog, catalog->recording.value_type);
        return (ValueType){ .name = writer_time_kind(writer) ?: catalog_text(catalog, type->name),
                            .unit = catalog_text(catalog, type->unit) };
}

const char *writer_unit(const Writer *writer) {
        return catalog_unit_of(writer->catalog, writer->catalog->recording.value_type);
}

uint64_t writer_fill_gaps(const Writer *writer, uint32_t thread, uint64_t weight) {
        const Process *process =
                catalog_process(writer->catalog, catalog_thread(writer->catalog, thread)->process);
        return writer->options.fills_gaps ? coverage_fill_gaps(&writer->coverage, process->host, weight)
                                          : weight;
}

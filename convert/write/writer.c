#include "convert/write/writer.h"

int writer_new(const WriterType *type, const Catalog *catalog, WriterOptions options, int fd, Writer **ret) {
        Writer *writer = calloc(1, type->size_bytes);
        if (!writer)
                return -ENOMEM;
        *writer = (Writer){ type, catalog, options, { .fd = fd } };
        *ret = writer;
        return 0;
}

void writer_free(Writer *writer) {
        if (!writer)
                return;
        writer->type->deinit(writer);
        buffer_deinit(&writer->output.pending);
        free(writer);
}

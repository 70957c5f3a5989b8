#include "convert/read/perf-data/image-lines.h"

#include "common/lines/source-lines.h"

#define MAX_UNPACKED_BYTES (4 * GIB)

typedef struct Lookup {
        Catalog *catalog;
        const LinkedLocations *located;
} Lookup;

static int take_chain(void *userdata, size_t index, const SourceFrame *frames, size_t count) {
        const Lookup *lookup = userdata;
        Catalog *catalog = lookup->catalog;
        uint32_t location = lookup->located->items[index].location, id;
        const Function outermost = *catalog_function_at(catalog, location);
        Line lines[SOURCE_MAX_FRAMES];

        for (size_t i = 0; i < count; i++) {
                Function function = outermost;
                lines[i].line = frames[i].line;
                if ((frames[i].function &&
                     catalog_put_text(catalog, bytes_of_text(frames[i].function), &function.name) < 0) ||
                    catalog_put_text(catalog, bytes_of_text(frames[i].file), &function.file) < 0 ||
                    catalog_put_function(catalog, &function, &lines[i].function) < 0)
                        return -ENOMEM;
        }
        return catalog_put_lines(catalog, (Lines){ .items = lines, .count = count }, &id) < 0
                       ? -ENOMEM
                       : catalog_refine_location(catalog, location, id);
}

int image_lines_add(ReadContext *context, const char *path, const ImageFile *file,
                    const LinkedLocations *located) {
        Catalog *catalog = context->catalog;
        _cleanup_free_ SourceQuery *queries = calloc(located->count, sizeof *queries);
        _cleanup_(interner_deinit) Interner names = { 0 }; /* the catalog's move as it grows */
        _cleanup_free_ uint32_t *name_ids = calloc(located->count, sizeof *name_ids);
        if (!queries || !name_ids)
                return -ENOMEM;

        for (size_t i = 0; i < located->count; i++) {
                Bytes name = catalog_bytes(catalog,
                                           catalog_function_at(catalog, located->items[i].location)->name);
                if (interner_put(&names, name.data, name.size, &name_ids[i]) < 0)
                        return -ENOMEM;
        }
        for (size_t i = 0; i < located->count; i++)
                queries[i] = (SourceQuery){ .address = located->items[i].address,
                                            .symbol = interner_get_text(&names, name_ids[i]) };

        const SourceFiles files = { .fd = file->elf->fd,
                                    .debug_fd = file->debug.file ? file->debug.file->fd : -1,
                                    .path = path,
                                    .open = source_open_path,
                                    .max_unpacked_bytes = MAX_UNPACKED_BYTES };
        int r = source_lines_find(&files, queries, located->count, take_chain, &(Lookup){ catalog, located });
        if (r == -EFBIG)
                warnings_add(&context->warnings,
                             "has no lines for %.300s, whose DWARF unpacks to over 4 GiB. Unpack it with "
                             "`objcopy --decompress-debug-sections`",
                             path);
        return r == -ENOMEM ? r : 0;
}

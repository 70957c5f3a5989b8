#include "convert/stream/found-lines.h"

typedef struct Batch {
        Catalog *catalog;
        const NamedAddresses *addresses;
        size_t count;
} Batch;

static int take_chain(void *userdata, size_t index, const SourceFrame *frames, size_t count) {
        Batch *batch = userdata;
        Catalog *catalog = batch->catalog;
        uint32_t location = batch->addresses->items[index].location, id;
        const Function outermost = *catalog_function_at(catalog, location);
        Line chain[SOURCE_MAX_FRAMES];

        for (size_t i = 0; i < count; i++) {
                Function function = outermost;
                chain[i].line = frames[i].line;
                if ((frames[i].function &&
                     catalog_put_text(catalog, bytes_of_text(frames[i].function), &function.name) < 0) ||
                    (*frames[i].file &&
                     catalog_put_text(catalog, bytes_of_text(frames[i].file), &function.file) < 0) ||
                    catalog_put_function(catalog, &function, &chain[i].function) < 0)
                        return -ENOMEM;
        }
        if (catalog_put_lines(catalog, (Lines){ .items = chain, .count = count }, &id) < 0)
                return -ENOMEM;
        batch->count++;
        return catalog_refine_location(catalog, location, id);
}

int catalog_find_lines(Catalog *catalog, const SourceFiles *files, const NamedAddresses *addresses,
                       size_t *count) {
        Batch batch = { .catalog = catalog, .addresses = addresses };
        _cleanup_free_ SourceQuery *queries = calloc(addresses->count, sizeof *queries);
        if (!queries)
                return -ENOMEM;

        /* The lookup is done with the names before it gives the first chain, which may move them. */
        for (size_t i = 0; i < addresses->count; i++) {
                const Function *function = catalog_function_at(catalog, addresses->items[i].location);
                queries[i] = (SourceQuery){ .address = addresses->items[i].address,
                                            .symbol = catalog_text(catalog, function->name) };
        }
        int r = source_lines_find(files, queries, addresses->count, take_chain, &batch);
        *count += batch.count;
        return r;
}

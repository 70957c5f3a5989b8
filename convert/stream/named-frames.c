#include "convert/stream/named-frames.h"

/* Between user space and the kernel, where no real code lies. */
#define FIRST_ADDRESS (UINT64_C(1) << 57)
#define FUNCTION_BYTES 2
#define MODULE_BYTES (UINT64_C(1) << 32)
#define MAX_TEXT_ID (1U << 30)

int catalog_put_named_location(Catalog *catalog, Bytes module, Bytes function, uint32_t *ret_location) {
        uint32_t module_text, function_text;
        if (catalog_put_text(catalog, module, &module_text) < 0 ||
            catalog_put_text(catalog, function, &function_text) < 0 || module_text >= MAX_TEXT_ID ||
            function_text >= MAX_TEXT_ID)
                return -ENOMEM;

        uint64_t start = FIRST_ADDRESS + module_text * MODULE_BYTES;
        Location location = { .address = start + (uint64_t) function_text * FUNCTION_BYTES };
        const Mapping mapping = { start, start + MODULE_BYTES, .file_name = module_text };
        const Symbol symbol = { location.address, location.address + FUNCTION_BYTES, function_text };

        size_t change_count = catalog->changes.count;
        if (catalog_put_mapping(catalog, &mapping, &location.mapping) < 0 ||
            (function.size > 0 && catalog_put_symbol(catalog, &symbol, &location.symbol) < 0) ||
            catalog_put_location(catalog, &location, ret_location) < 0)
                return -ENOMEM;

        /* Another catalog makes up other addresses for these rows. */
        if (catalog->changes.count == change_count)
                return 0;
        catalog->changes.count = change_count;
        return catalog_log_change(catalog, CHANGE_NAMED_FRAME, *ret_location);
}

int catalog_put_stack_with_leaf(Catalog *catalog, uint32_t stack_id, const char *leaf, uint32_t *ret_stack) {
        Stack stack = catalog_stack(catalog, stack_id);
        _cleanup_free_ uint32_t *locations = calloc(stack.depth + 1, sizeof *locations);
        if (!locations)
                return -ENOMEM;

        memcpy(locations + 1, stack.locations, stack.depth * sizeof *locations);
        if (catalog_put_named_location(catalog, bytes_of_text(BARE_FRAME_MODULE), bytes_of_text(leaf),
                                       locations) < 0)
                return -ENOMEM;
        return catalog_put_stack(catalog, (Stack){ locations, stack.depth + 1 }, ret_stack) < 0 ? -ENOMEM : 0;
}

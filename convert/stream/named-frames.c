#include "convert/stream/named-frames.h"

static int put_symbol(Catalog *catalog, SymbolName name, uint32_t *ret_symbol) {
        Symbol symbol = { 0 };
        if (catalog_put_symbol_name(catalog, &name, &symbol) < 0)
                return -ENOMEM;
        return catalog_put_symbol(catalog, &symbol, ret_symbol);
}

int catalog_put_named_location(Catalog *catalog, Bytes path, Bytes symbol, uint32_t *ret_location) {
        Location location = { 0 };
        Mapping mapping = { 0 };

        if (catalog_put_text(catalog, path, &mapping.file_name) < 0 ||
            catalog_put_mapping(catalog, &mapping, &location.mapping) < 0 ||
            put_symbol(catalog, symbol_name_parse(symbol), &location.symbol) < 0)
                return -ENOMEM;
        return catalog_put_location(catalog, &location, ret_location) < 0 ? -ENOMEM : 0;
}

int catalog_put_bare_location(Catalog *catalog, Bytes name, uint32_t *ret_location) {
        const SourceLine source = { .module = bytes_of_text(""), .function = name, .is_bare = true };
        Line line;
        uint32_t symbol, lines;

        if (put_symbol(catalog, (SymbolName){ .function = name }, &symbol) < 0 ||
            catalog_put_source_line(catalog, &source, &line) < 0 ||
            catalog_put_lines(catalog, (Lines){ .items = &line, .count = 1 }, &lines) < 0)
                return -ENOMEM;

        const Location location = { .symbol = symbol, .lines = lines, .lines_are_given = true };
        return catalog_put_location(catalog, &location, ret_location) < 0 ? -ENOMEM : 0;
}

int catalog_put_stack_with_leaf(Catalog *catalog, uint32_t stack_id, const char *leaf, uint32_t *ret_stack) {
        Stack stack = catalog_stack(catalog, stack_id);
        _cleanup_free_ uint32_t *locations = calloc(stack.depth + 1, sizeof *locations);
        if (!locations)
                return -ENOMEM;

        memcpy(locations + 1, stack.locations, stack.depth * sizeof *locations);
        if (catalog_put_bare_location(catalog, bytes_of_text(leaf), locations) < 0)
                return -ENOMEM;
        stack.locations = locations;
        stack.depth++;
        return catalog_put_stack(catalog, stack, ret_stack) < 0 ? -ENOMEM : 0;
}

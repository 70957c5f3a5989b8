#include "convert/stream/catalog.h"

int catalog_init(Catalog *catalog) {
        uint32_t id;

        *catalog = (Catalog){ 0 };
        if (catalog_put_text(catalog, bytes_of_text(""), &id) < 0 ||
            catalog_put_stack(catalog, (Stack){ 0 }, &id) < 0 ||
            catalog_put_mapping(catalog, &(Mapping){ 0 }, &id) < 0 ||
            catalog_put_symbol(catalog, &(Symbol){ 0 }, &id) < 0)
                return -ENOMEM;
        return 0;
}

void catalog_deinit(Catalog *catalog) {
        Interner *interners[] = { &catalog->texts,         &catalog->stacks,       &catalog->process_keys,
                                  &catalog->thread_keys,   &catalog->mapping_keys, &catalog->symbol_keys,
                                  &catalog->location_keys, &catalog->record_types };
        FOREACH_ARRAY(interner, interners, ELEMENTSOF(interners))
                interner_deinit(*interner);
        ARRAY_DEINIT(&catalog->processes);
        ARRAY_DEINIT(&catalog->locations);
}

int catalog_put_text(Catalog *catalog, Bytes text, uint32_t *ret_id) {
        return interner_put(&catalog->texts, text.data, text.size, ret_id);
}

int catalog_put_process(Catalog *catalog, const Process *process, uint32_t *ret_id) {
        int r = interner_put(&catalog->process_keys, process, sizeof *process, ret_id);
        return r > 0 && ARRAY_APPEND(&catalog->processes, *process) < 0 ? -ENOMEM : r;
}

int catalog_put_thread(Catalog *catalog, const Thread *thread, uint32_t *ret_id) {
        return interner_put(&catalog->thread_keys, thread, sizeof *thread, ret_id);
}

int catalog_put_mapping(Catalog *catalog, const Mapping *mapping, uint32_t *ret_id) {
        return interner_put(&catalog->mapping_keys, mapping, sizeof *mapping, ret_id);
}

int catalog_put_symbol(Catalog *catalog, const Symbol *symbol, uint32_t *ret_id) {
        return interner_put(&catalog->symbol_keys, symbol, sizeof *symbol, ret_id);
}

int catalog_put_location(Catalog *catalog, const Location *location, uint32_t *ret_id) {
        int r = interner_put(&catalog->location_keys, location, sizeof *location, ret_id);
        return r > 0 && ARRAY_APPEND(&catalog->locations, *location) < 0 ? -ENOMEM : r;
}

int catalog_put_stack(Catalog *catalog, Stack stack, uint32_t *ret_id) {
        return interner_put(&catalog->stacks, stack.locations, stack.depth * sizeof(uint32_t), ret_id);
}

int catalog_put_record_type(Catalog *catalog, const RecordType *type, uint32_t *ret_id) {
        return interner_put(&catalog->record_types, type, sizeof *type, ret_id);
}

#include "convert/stream/catalog.h"

#include <assert.h>

static int put_known_value_type(Catalog *catalog, uint32_t known) {
        SampleType type = { .is_wait = known == VALUE_BLOCKED };
        uint32_t id;

        if (catalog_put_text(catalog, bytes_of_text(value_types[known].name), &type.name) < 0 ||
            catalog_put_text(catalog, bytes_of_text(value_types[known].unit), &type.unit) < 0 ||
            catalog_put_value_type(catalog, &type, &id) < 0)
                return -ENOMEM;
        assert(id == known);
        return 0;
}

int catalog_init(Catalog *catalog) {
        uint32_t id;

        *catalog = (Catalog){ 0 };
        if (catalog_put_text(catalog, bytes_of_text(""), &id) < 0 ||
            catalog_put_stack(catalog, (Stack){ 0 }, &id) < 0 ||
            catalog_put_mapping(catalog, &(Mapping){ 0 }, &id) < 0 ||
            catalog_put_symbol(catalog, &(Symbol){ 0 }, &id) < 0 ||
            catalog_put_lines(catalog, (Lines){ 0 }, &id) < 0)
                return -ENOMEM;
        for (uint32_t known = 0; known < VALUE_TYPE_COUNT; known++)
                if (put_known_value_type(catalog, known) < 0)
                        return -ENOMEM;
        return 0;
}

void catalog_deinit(Catalog *catalog) {
        Interner *interners[] = { &catalog->texts,         &catalog->stacks,       &catalog->process_keys,
                                  &catalog->thread_keys,   &catalog->mapping_keys, &catalog->symbol_keys,
                                  &catalog->location_keys, &catalog->record_types, &catalog->functions,
                                  &catalog->lines,         &catalog->value_types };
        FOREACH_ARRAY(interner, interners, ELEMENTSOF(interners))
                interner_deinit(*interner);
        ARRAY_DEINIT(&catalog->processes);
        ARRAY_DEINIT(&catalog->locations);
        ARRAY_DEINIT(&catalog->changes);
        buffer_deinit(&catalog->scratch);
}

static int put(Catalog *catalog, RowKind kind, Interner *rows, const void *row, size_t size,
               uint32_t *ret_id) {
        int r = interner_put(rows, row, size, ret_id);
        return r > 0 && catalog_log_change(catalog, kind, *ret_id) < 0 ? -ENOMEM : r;
}

int catalog_put_text(Catalog *catalog, Bytes text, uint32_t *ret_id) {
        return put(catalog, ROW_TEXT, &catalog->texts, text.data, text.size, ret_id);
}

int catalog_put_process(Catalog *catalog, const Process *process, uint32_t *ret_id) {
        int r = put(catalog, ROW_PROCESS, &catalog->process_keys, process, sizeof *process, ret_id);
        return r > 0 && ARRAY_APPEND(&catalog->processes, *process) < 0 ? -ENOMEM : r;
}

int catalog_put_thread(Catalog *catalog, const Thread *thread, uint32_t *ret_id) {
        return put(catalog, ROW_THREAD, &catalog->thread_keys, thread, sizeof *thread, ret_id);
}

int catalog_put_mapping(Catalog *catalog, const Mapping *mapping, uint32_t *ret_id) {
        return put(catalog, ROW_MAPPING, &catalog->mapping_keys, mapping, sizeof *mapping, ret_id);
}

int catalog_put_symbol(Catalog *catalog, const Symbol *symbol, uint32_t *ret_id) {
        return put(catalog, ROW_SYMBOL, &catalog->symbol_keys, symbol, sizeof *symbol, ret_id);
}

int catalog_put_symbol_name(Catalog *catalog, const SymbolName *name, Symbol *symbol) {
        if (catalog_put_text(catalog, name->function, &symbol->name) < 0)
                return -ENOMEM;
        if (name->module.size > 0 &&
            (catalog_put_text(catalog, name->module, &symbol->module) < 0 ||
             catalog_put_text(catalog, name->return_type, &symbol->return_type) < 0 ||
             catalog_put_text(catalog, name->tier, &symbol->tier) < 0))
                return -ENOMEM;
        return 0;
}

int catalog_put_function(Catalog *catalog, const Function *function, uint32_t *ret_id) {
        return put(catalog, ROW_FUNCTION, &catalog->functions, function, sizeof *function, ret_id);
}

int catalog_put_lines(Catalog *catalog, Lines lines, uint32_t *ret_id) {
        return put(catalog, ROW_LINES, &catalog->lines, lines.items, lines.count * sizeof(Line), ret_id);
}

int catalog_put_source_line(Catalog *catalog, const SourceLine *source, Line *ret) {
        Function function = { .is_bare = source->is_bare };

        ret->line = source->line;
        if (catalog_put_text(catalog, source->module, &function.module) < 0 ||
            catalog_put_text(catalog, source->function, &function.name) < 0 ||
            (source->file.size > 0 && catalog_put_text(catalog, source->file, &function.file) < 0))
                return -ENOMEM;
        return catalog_put_function(catalog, &function, &ret->function);
}

/* A method is one function, whatever its tier and wherever its code lies. */
static int put_function_at(Catalog *catalog, const Location *location, uint32_t *ret_id) {
        Bytes path = catalog_bytes(catalog, catalog_mapping(catalog, location->mapping)->file_name);
        Buffer *copy = &catalog->scratch;
        buffer_clear(copy);
        buffer_append(copy, path.data, path.size);
        if (!buffer_text(copy))
                return -ENOMEM;

        const SourceLine of_mapping = source_line_of_mapping((Bytes){ copy->data, copy->size });
        const Symbol *symbol = catalog_symbol(catalog, location->symbol);
        Function function = { .module = symbol->module, .name = symbol->name };
        bool marks_cut = of_mapping.function.size > 0;
        if (marks_cut && catalog_put_text(catalog, of_mapping.function, &function.name) < 0)
                return -ENOMEM;
        if (marks_cut || function.module == CATALOG_NONE) {
                function.is_bare = of_mapping.is_bare;
                if (catalog_put_text(catalog, of_mapping.module, &function.module) < 0)
                        return -ENOMEM;
        }
        return catalog_put_function(catalog, &function, ret_id);
}

static int make_lines(Catalog *catalog, Location *location) {
        if (location->lines_are_given || catalog->logs_changes)
                return 0;

        Line line = { 0 };
        uint32_t lines;
        if (put_function_at(catalog, location, &line.function) < 0 ||
            catalog_put_lines(catalog, (Lines){ .items = &line, .count = 1 }, &lines) < 0)
                return -ENOMEM;
        location->lines = lines;
        return 0;
}

static int put_location(Catalog *catalog, const Location *location, uint32_t *ret_id) {
        int r = put(catalog, ROW_LOCATION, &catalog->location_keys, location, sizeof *location, ret_id);
        if (r <= 0)
                return r;
        if (ARRAY_APPEND(&catalog->locations, *location) < 0)
                return -ENOMEM;
        return make_lines(catalog, catalog_location(catalog, *ret_id)) ?: 1;
}

/* In a known build, the first lines that an address gets hold for all its samples that have none. So a
 * function is not split between samples with and without its inlined frames. */
int catalog_put_location(Catalog *catalog, const Location *location, uint32_t *ret_id) {
        assert(location->lines_are_given == (location->lines != CATALOG_NONE));

        if (!location->lines_are_given || location->symbol == CATALOG_NONE || catalog->logs_changes ||
            !catalog_knows_build(catalog, location->mapping))
                return put_location(catalog, location, ret_id);

        Location plain = *location;
        plain.lines = CATALOG_NONE;
        plain.lines_are_given = false;
        int r = put_location(catalog, &plain, ret_id);
        if (r < 0 || catalog_refine_location(catalog, *ret_id, location->lines) < 0)
                return -ENOMEM;
        return catalog_location(catalog, *ret_id)->lines == location->lines
                       ? r
                       : put_location(catalog, location, ret_id);
}

int catalog_put_stack(Catalog *catalog, Stack stack, uint32_t *ret_id) {
        size_t size = stack.depth * sizeof(uint32_t);
        if (stack.end == STACK_END_UNKNOWN || (stack.depth == 0 && stack.end == STACK_WHOLE))
                return put(catalog, ROW_STACK, &catalog->stacks, stack.locations, size, ret_id);

        Buffer *key = &catalog->scratch;
        buffer_clear(key);
        buffer_append(key, stack.locations, size);
        buffer_append_u8(key, (uint8_t) stack.end);
        buffer_append_u8(key, (uint8_t) stack.cause);
        return key->failed ? -ENOMEM
                           : put(catalog, ROW_STACK, &catalog->stacks, key->data, key->size, ret_id);
}

int catalog_put_record_type(Catalog *catalog, const RecordType *type, uint32_t *ret_id) {
        return put(catalog, ROW_RECORD_TYPE, &catalog->record_types, type, sizeof *type, ret_id);
}

int catalog_put_value_type(Catalog *catalog, const SampleType *type, uint32_t *ret_id) {
        return put(catalog, ROW_VALUE_TYPE, &catalog->value_types, type, sizeof *type, ret_id);
}

int catalog_put_counted(Catalog *catalog, Bytes what, bool is_wait, uint32_t *ret_type) {
        SampleType type = { .is_wait = is_wait, .replaces_time = true };

        if (catalog_put_text(catalog, what, &type.name) < 0 ||
            catalog_put_text(catalog, bytes_of_text(UNIT_COUNT), &type.unit) < 0)
                return -ENOMEM;
        return catalog_put_value_type(catalog, &type, ret_type);
}

int catalog_offer_event(Catalog *catalog, Bytes name) {
        SampleType type = { 0 };
        uint32_t id;

        if (name.size > 0 && (catalog_put_text(catalog, name, &type.name) < 0 ||
                              catalog_put_value_type(catalog, &type, &id) < 0))
                return -ENOMEM;
        return 0;
}

int catalog_name_process(Catalog *catalog, uint32_t id, const Process *process) {
        *catalog_process(catalog, id) = *process;
        return catalog_log_change(catalog, CHANGE_PROCESS_NAME, id);
}

int catalog_map_location(Catalog *catalog, uint32_t id, uint32_t mapping) {
        Location *location = catalog_location(catalog, id);
        location->mapping = mapping;
        return make_lines(catalog, location) ?: catalog_log_change(catalog, CHANGE_LOCATION_MAPPING, id);
}

int catalog_name_location(Catalog *catalog, uint32_t id, uint32_t symbol, uint32_t lines) {
        Location *location = catalog_location(catalog, id);
        if (location->symbol != CATALOG_NONE || symbol == CATALOG_NONE)
                return 0;

        location->symbol = symbol;
        int r = make_lines(catalog, location) ?: catalog_log_change(catalog, CHANGE_LOCATION_SYMBOL, id);
        return r < 0 || lines == CATALOG_NONE ? r : catalog_refine_location(catalog, id, lines);
}

int catalog_refine_location(Catalog *catalog, uint32_t id, uint32_t lines) {
        Location *location = catalog_location(catalog, id);
        if (location->lines_are_given)
                return 0;

        location->lines = lines;
        location->lines_are_given = true;
        return catalog_log_change(catalog, CHANGE_LOCATION_LINES, id);
}

void catalog_note_trace(Catalog *catalog, const Recording *trace) {
        Recording *all = &catalog->recording;

        all->latest_host = trace->host;
        all->recorded = trace->recorded;
        all->has_many_hosts |= all->known && all->host != trace->host;
        all->has_waits |= trace->has_waits;
        all->seeks_value |= trace->seeks_value;
        if (all->known)
                return;
        all->known = true;
        all->host = trace->host;
        all->cpu_count = trace->cpu_count;
        all->boot_id = trace->boot_id;
        all->backend = trace->backend;
        all->page_size = trace->page_size;
}

#include "convert/stream/catalog-copy.h"

int catalog_copy_init(CatalogCopy *copy, const Catalog *from, Catalog *to) {
        const Interner *rows[ROW_KIND_COUNT] = {
                [ROW_TEXT] = &from->texts,
                [ROW_PROCESS] = &from->process_keys,
                [ROW_THREAD] = &from->thread_keys,
                [ROW_MAPPING] = &from->mapping_keys,
                [ROW_SYMBOL] = &from->symbol_keys,
                [ROW_LOCATION] = &from->location_keys,
                [ROW_STACK] = &from->stacks,
                [ROW_RECORD_TYPE] = &from->record_types,
                [ROW_FUNCTION] = &from->functions,
                [ROW_LINES] = &from->lines,
                [ROW_VALUE_TYPE] = &from->value_types,
        };

        *copy = (CatalogCopy){ .from = from, .to = to };
        for (RowKind kind = 0; kind < ROW_KIND_COUNT; kind++) {
                copy->ids[kind] = calloc(interner_count(rows[kind]) + 1, sizeof(uint32_t));
                if (!copy->ids[kind])
                        return -ENOMEM;
        }

        /* Every catalog starts with the same rows, which no change tells of. */
        for (uint32_t id = 0; id < VALUE_TYPE_COUNT; id++) {
                const SampleType *type = catalog_value_type(from, id);
                copy->ids[ROW_VALUE_TYPE][id] = id;
                copy->ids[ROW_TEXT][type->name] = type->name;
                copy->ids[ROW_TEXT][type->unit] = type->unit;
        }
        return 0;
}

void catalog_copy_deinit(CatalogCopy *copy) {
        FOREACH_ARRAY(ids, copy->ids, ROW_KIND_COUNT)
                free(*ids);
        id_map_deinit(&copy->scopes);
        ARRAY_DEINIT(&copy->stack);
        ARRAY_DEINIT(&copy->lines);
}

static void translate(const CatalogCopy *copy, RowKind kind, uint32_t *id) {
        *id = copy->ids[kind][*id];
}

static int translate_scope(CatalogCopy *copy, uint32_t scope, uint32_t *ret_scope) {
        *ret_scope = scope == 0 ? 0 : (uint32_t) id_map_get_number(&copy->scopes, scope);
        if (scope == 0 || *ret_scope != 0)
                return 0;
        *ret_scope = catalog_new_scope(copy->to);
        return id_map_put_number(&copy->scopes, scope, *ret_scope);
}

static int translate_process(CatalogCopy *copy, Process *process) {
        translate(copy, ROW_TEXT, &process->name);
        translate(copy, ROW_TEXT, &process->program);
        translate(copy, ROW_TEXT, &process->cgroup);
        translate(copy, ROW_TEXT, &process->host);
        return translate_scope(copy, process->scope, &process->scope);
}

/* Here and for a location, the key is the row as it was before any late name. */
static int copy_process(CatalogCopy *copy, uint32_t id, uint32_t *ret_id) {
        Process process = *(const Process *) (const void *) interner_get(&copy->from->process_keys, id).data;
        return translate_process(copy, &process) ?: catalog_put_process(copy->to, &process, ret_id);
}

static int copy_location(CatalogCopy *copy, uint32_t id, uint32_t *ret_id) {
        Location location =
                *(const Location *) (const void *) interner_get(&copy->from->location_keys, id).data;

        if (translate_scope(copy, location.scope, &location.scope) < 0)
                return -ENOMEM;
        location.lines = copy->ids[ROW_LINES][location.lines];
        translate(copy, ROW_MAPPING, &location.mapping);
        translate(copy, ROW_SYMBOL, &location.symbol);
        return catalog_put_location(copy->to, &location, ret_id);
}

static int copy_text(CatalogCopy *copy, uint32_t id, uint32_t *ret_id) {
        return catalog_put_text(copy->to, catalog_bytes(copy->from, id), ret_id);
}

static int copy_thread(CatalogCopy *copy, uint32_t id, uint32_t *ret_id) {
        Thread thread = *catalog_thread(copy->from, id);
        translate(copy, ROW_PROCESS, &thread.process);
        translate(copy, ROW_TEXT, &thread.name);
        return catalog_put_thread(copy->to, &thread, ret_id);
}

static int copy_mapping(CatalogCopy *copy, uint32_t id, uint32_t *ret_id) {
        Mapping mapping = *catalog_mapping(copy->from, id);
        translate(copy, ROW_TEXT, &mapping.file_name);
        translate(copy, ROW_TEXT, &mapping.metadata);
        return catalog_put_mapping(copy->to, &mapping, ret_id);
}

static int copy_symbol(CatalogCopy *copy, uint32_t id, uint32_t *ret_id) {
        Symbol symbol = *catalog_symbol(copy->from, id);
        translate(copy, ROW_TEXT, &symbol.name);
        translate(copy, ROW_TEXT, &symbol.module);
        translate(copy, ROW_TEXT, &symbol.return_type);
        translate(copy, ROW_TEXT, &symbol.tier);
        return catalog_put_symbol(copy->to, &symbol, ret_id);
}

static int copy_function(CatalogCopy *copy, uint32_t id, uint32_t *ret_id) {
        Function function = *catalog_function(copy->from, id);
        translate(copy, ROW_TEXT, &function.module);
        translate(copy, ROW_TEXT, &function.name);
        translate(copy, ROW_TEXT, &function.file);
        return catalog_put_function(copy->to, &function, ret_id);
}

static int copy_lines(CatalogCopy *copy, uint32_t id, uint32_t *ret_id) {
        Lines lines = catalog_lines(copy->from, id);
        if (ARRAY_RESERVE(&copy->lines, lines.count) < 0)
                return -ENOMEM;

        for (size_t i = 0; i < lines.count; i++) {
                copy->lines.items[i] = lines.items[i];
                translate(copy, ROW_FUNCTION, &copy->lines.items[i].function);
        }
        lines.items = copy->lines.items;
        return catalog_put_lines(copy->to, lines, ret_id);
}

static int copy_stack(CatalogCopy *copy, uint32_t id, uint32_t *ret_id) {
        Stack stack = catalog_stack(copy->from, id);
        if (ARRAY_RESERVE(&copy->stack, stack.depth) < 0)
                return -ENOMEM;

        const uint32_t *ids = copy->ids[ROW_LOCATION];
        uint32_t *locations = copy->stack.items;
        for (size_t i = 0; i < stack.depth; i++)
                locations[i] = ids[stack.locations[i]];
        stack.locations = locations;
        return catalog_put_stack(copy->to, stack, ret_id);
}

static int copy_record_type(CatalogCopy *copy, uint32_t id, uint32_t *ret_id) {
        RecordType type = *catalog_record_type(copy->from, id);
        translate(copy, ROW_TEXT, &type.provider);
        translate(copy, ROW_TEXT, &type.name);
        translate(copy, ROW_TEXT, &type.fields);
        return catalog_put_record_type(copy->to, &type, ret_id);
}

static int copy_value_type(CatalogCopy *copy, uint32_t id, uint32_t *ret_id) {
        SampleType type = *catalog_value_type(copy->from, id);
        translate(copy, ROW_TEXT, &type.name);
        translate(copy, ROW_TEXT, &type.unit);
        return catalog_put_value_type(copy->to, &type, ret_id);
}

/* A row gets a late name only once, so it still has the one that the change gave it. */
static int repeat(CatalogCopy *copy, CatalogChange change) {
        static int (*const copy_row[ROW_KIND_COUNT])(CatalogCopy *, uint32_t, uint32_t *) = {
                [ROW_TEXT] = copy_text,
                [ROW_PROCESS] = copy_process,
                [ROW_THREAD] = copy_thread,
                [ROW_MAPPING] = copy_mapping,
                [ROW_SYMBOL] = copy_symbol,
                [ROW_LOCATION] = copy_location,
                [ROW_STACK] = copy_stack,
                [ROW_RECORD_TYPE] = copy_record_type,
                [ROW_FUNCTION] = copy_function,
                [ROW_LINES] = copy_lines,
                [ROW_VALUE_TYPE] = copy_value_type,
        };
        uint32_t *const *ids = copy->ids, id = change.id;

        switch (change.kind) {
        case CHANGE_PROCESS_NAME: {
                Process process = *catalog_process(copy->from, id);
                return translate_process(copy, &process)
                               ?: catalog_name_process(copy->to, ids[ROW_PROCESS][id], &process);
        }
        case CHANGE_LOCATION_MAPPING:
                return catalog_map_location(copy->to, ids[ROW_LOCATION][id],
                                            ids[ROW_MAPPING][catalog_location(copy->from, id)->mapping]);
        case CHANGE_LOCATION_SYMBOL:
                return catalog_name_location(copy->to, ids[ROW_LOCATION][id],
                                             ids[ROW_SYMBOL][catalog_location(copy->from, id)->symbol],
                                             CATALOG_NONE);
        case CHANGE_LOCATION_LINES:
                return catalog_refine_location(copy->to, ids[ROW_LOCATION][id],
                                               ids[ROW_LINES][catalog_location(copy->from, id)->lines]);
        default:
                return copy_row[change.kind](copy, id, &ids[change.kind][id]);
        }
}

int catalog_copy_advance(CatalogCopy *copy, size_t change_count) {
        while (copy->change_count < change_count)
                if (repeat(copy, copy->from->changes.items[copy->change_count++]) < 0)
                        return -ENOMEM;
        return 0;
}

void catalog_copy_translate_event(const CatalogCopy *copy, Event *event) {
        switch (event->kind) {
        case EVENT_SAMPLE:
                translate(copy, ROW_THREAD, &event->sample.thread);
                translate(copy, ROW_STACK, &event->sample.stack);
                translate(copy, ROW_VALUE_TYPE, &event->sample.type);
                break;
        case EVENT_LOSS:
                translate(copy, ROW_TEXT, &event->loss.reason);
                translate(copy, ROW_TEXT, &event->loss.host);
                break;
        case EVENT_RECORD:
                translate(copy, ROW_THREAD, &event->record.thread);
                translate(copy, ROW_RECORD_TYPE, &event->record.type);
                translate(copy, ROW_STACK, &event->record.stack);
                break;
        }
}

void catalog_copy_translate_recording(const CatalogCopy *copy, Recording *recording) {
        uint32_t *texts[] = { &recording->latest_host, &recording->host, &recording->boot_id,
                              &recording->backend, &recording->page_size };
        FOREACH_ARRAY(text, texts, ELEMENTSOF(texts))
                translate(copy, ROW_TEXT, *text);
}

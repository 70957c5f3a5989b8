#include "convert/read/nettrace/address-spaces.h"

/* The symbols under one of the input's mapping ids. */
typedef struct SymbolTable {
        RangeMap symbols; /* to the catalog's id */
        RangeMap unnamed; /* sampled addresses that wait for a symbol, to a waiter */
        IdMap lines;      /* by address: the symbol that it had then in the upper half, and its lines */
        IdMap unrefined;  /* sampled addresses that have a symbol and no lines, to a waiter */
        uint32_t scope;
} SymbolTable;

typedef struct AnnouncedMapping {
        uint32_t mapping;
        bool is_made_up;
        SymbolTable *table;
} AnnouncedMapping;

/* A location that lacks a name or lines. Those at one address form a list, by index + 1. */
typedef struct Waiter {
        uint64_t address;
        uint32_t location;
        uint32_t next;
} Waiter;

struct AddressSpaces {
        Catalog *catalog;
        IdMap by_pid, tables;
        ARRAY(AnnouncedMapping) mappings;
        ARRAY(Waiter) waiters;
        ARRAY(uint32_t) stack;
        uint64_t last_version;
        uint64_t symbols_version; /* changes when a symbol replaces another */
};

static void address_space_free(AddressSpace *space) {
        if (!space)
                return;
        range_map_deinit(&space->mappings);
        range_map_deinit(&space->unmapped);
        id_map_deinit(&space->locations);
        free(space);
}
DEFINE_CLEANUP(AddressSpace *, address_space_free)

int address_spaces_new(Catalog *catalog, AddressSpaces **ret) {
        AddressSpaces *spaces = calloc(1, sizeof *spaces);
        if (!spaces)
                return -ENOMEM;
        spaces->catalog = catalog;
        *ret = spaces;
        return 0;
}

void address_spaces_free(AddressSpaces *spaces) {
        if (!spaces)
                return;

        ID_MAP_FOREACH(entry, &spaces->by_pid)
                address_space_free(entry->pointer);
        ID_MAP_FOREACH(entry, &spaces->tables) {
                SymbolTable *table = entry->pointer;
                range_map_deinit(&table->symbols);
                range_map_deinit(&table->unnamed);
                id_map_deinit(&table->lines);
                id_map_deinit(&table->unrefined);
                free(table);
        }
        id_map_deinit(&spaces->by_pid);
        id_map_deinit(&spaces->tables);
        ARRAY_DEINIT(&spaces->mappings);
        ARRAY_DEINIT(&spaces->waiters);
        ARRAY_DEINIT(&spaces->stack);
        free(spaces);
}

static void forget_locations(AddressSpaces *spaces, AddressSpace *space) {
        id_map_deinit(&space->locations);
        space->layout_version = ++spaces->last_version;
        space->symbols_version = spaces->symbols_version;
}

static int start_space(AddressSpaces *spaces, const Process *process, AddressSpace **ret) {
        _cleanup_(address_space_freep) AddressSpace *space = calloc(1, sizeof *space);
        AddressSpace *old = id_map_get(&spaces->by_pid, process->pid);
        if (!space || catalog_put_process(spaces->catalog, process, &space->process) < 0 ||
            id_map_put(&spaces->by_pid, process->pid, space) < 0)
                return -ENOMEM;

        address_space_free(old);
        space->process_version = ++spaces->last_version;
        forget_locations(spaces, space);
        *ret = TAKE_PTR(space);
        return 0;
}

int address_spaces_get(AddressSpaces *spaces, uint32_t pid, AddressSpace **ret) {
        AddressSpace *space = id_map_get(&spaces->by_pid, pid);
        if (!space)
                return start_space(spaces,
                                   &(Process){ .pid = pid,
                                               .namespace_pid = pid,
                                               .scope = catalog_new_scope(spaces->catalog) },
                                   ret);

        if (space->symbols_version != spaces->symbols_version)
                forget_locations(spaces, space);
        *ret = space;
        return 0;
}

int address_spaces_add_process(AddressSpaces *spaces, const Process *process) {
        AddressSpace *space = id_map_get(&spaces->by_pid, process->pid);
        if (!space || !process_awaits_name(catalog_process(spaces->catalog, space->process)))
                return start_space(spaces, process, &space);
        return catalog_name_process(spaces->catalog, space->process, process);
}

static int get_table(AddressSpaces *spaces, uint64_t key, SymbolTable **ret) {
        *ret = id_map_get(&spaces->tables, key);
        if (*ret)
                return 0;

        _cleanup_free_ SymbolTable *table = calloc(1, sizeof *table);
        if (!table || id_map_put(&spaces->tables, key, table) < 0)
                return -ENOMEM;
        table->scope = catalog_new_scope(spaces->catalog);
        *ret = TAKE_PTR(table);
        return 0;
}

static int add_waiter(AddressSpaces *spaces, RangeMap *waiting, uint64_t address, uint32_t location) {
        uint32_t first = range_map_get(waiting, address);
        if (first != 0 && spaces->waiters.items[first - 1].location == location)
                return 0;

        if (ARRAY_APPEND(&spaces->waiters,
                         (Waiter){ .address = address, .location = location, .next = first }) < 0 ||
            range_map_put(waiting, address, address + 1, (uint32_t) spaces->waiters.count) < 0)
                return -ENOMEM;
        return 0;
}

static int await_lines(AddressSpaces *spaces, SymbolTable *table, uint64_t address, uint32_t location) {
        uint32_t first = (uint32_t) id_map_get_number(&table->unrefined, address);
        if (first != 0 && spaces->waiters.items[first - 1].location == location)
                return 0;

        return ARRAY_APPEND(&spaces->waiters,
                            (Waiter){ .address = address, .location = location, .next = first })
                       ?: id_map_put_number(&table->unrefined, address, spaces->waiters.count);
}

/* Samples from before the address had its present symbol were of other code. */
static int refine_waiters(AddressSpaces *spaces, SymbolTable *table, uint64_t address, uint32_t lines) {
        uint32_t symbol = range_map_get(&table->symbols, address);
        uint32_t next = (uint32_t) id_map_get_number(&table->unrefined, address);

        (void) id_map_remove(&table->unrefined, address);
        for (; next != 0; next = spaces->waiters.items[next - 1].next) {
                uint32_t location = spaces->waiters.items[next - 1].location;
                if (catalog_location(spaces->catalog, location)->symbol == symbol &&
                    catalog_refine_location(spaces->catalog, location, lines) < 0)
                        return -ENOMEM;
        }
        return 0;
}

/* Lines that come with no symbol stand for one. */
static int put_symbol_of_lines(Catalog *catalog, uint64_t address, uint32_t lines_id, uint32_t *ret_symbol) {
        Lines lines = catalog_lines(catalog, lines_id);
        Symbol symbol = { .name = catalog_function(catalog, lines.items[lines.count - 1].function)->name };

        if (!address_is_made_up(address)) {
                symbol.start = address;
                symbol.end = address + 1;
        }
        return catalog_put_symbol(catalog, &symbol, ret_symbol);
}

static int find_name(Catalog *catalog, const SymbolTable *table, uint64_t address, uint32_t *ret_symbol,
                     uint32_t *ret_lines) {
        uint64_t given = id_map_get_number(&table->lines, address);
        uint32_t symbol_then = (uint32_t) (given >> 32);

        *ret_symbol = range_map_get(&table->symbols, address);
        *ret_lines =
                symbol_then == CATALOG_NONE || symbol_then == *ret_symbol ? (uint32_t) given : CATALOG_NONE;
        if (*ret_symbol != CATALOG_NONE || *ret_lines == CATALOG_NONE)
                return 0;
        return put_symbol_of_lines(catalog, address, *ret_lines, ret_symbol);
}

/* Names the locations in a list, or lets them wait in the table. */
static int name_waiters(AddressSpaces *spaces, SymbolTable *table, uint32_t next) {
        while (next != 0) {
                Waiter waiter = spaces->waiters.items[next - 1];
                uint32_t symbol, lines;
                if (find_name(spaces->catalog, table, waiter.address, &symbol, &lines) < 0)
                        return -ENOMEM;

                int r = symbol == CATALOG_NONE && lines == CATALOG_NONE
                                ? add_waiter(spaces, &table->unnamed, waiter.address, waiter.location)
                                : catalog_name_location(spaces->catalog, waiter.location, symbol, lines);
                if (r >= 0 && symbol != CATALOG_NONE && lines == CATALOG_NONE &&
                    !address_is_made_up(waiter.address))
                        r = await_lines(spaces, table, waiter.address, waiter.location);
                if (r < 0)
                        return r;
                next = waiter.next;
        }
        return 0;
}

static int map_waiters(AddressSpaces *spaces, const AnnouncedMapping *announced, uint32_t first) {
        for (uint32_t next = first; next != 0; next = spaces->waiters.items[next - 1].next)
                if (catalog_map_location(spaces->catalog, spaces->waiters.items[next - 1].location,
                                         announced->mapping) < 0)
                        return -ENOMEM;
        return name_waiters(spaces, announced->table, first);
}

int address_spaces_add_mapping(AddressSpaces *spaces, uint32_t pid, uint64_t key, const Mapping *mapping) {
        AnnouncedMapping announced = { .is_made_up = mapping_is_made_up(
                                               mapping->start,
                                               catalog_bytes(spaces->catalog, mapping->file_name)) };
        const Mapping row = announced.is_made_up ? (Mapping){ .file_name = mapping->file_name } : *mapping;
        AddressSpace *space;
        if (address_spaces_get(spaces, pid, &space) < 0 || get_table(spaces, key, &announced.table) < 0 ||
            catalog_put_mapping(spaces->catalog, &row, &announced.mapping) < 0 ||
            ARRAY_APPEND(&spaces->mappings, announced) < 0)
                return -ENOMEM;

        int r = range_map_put(&space->mappings, mapping->start, mapping->end,
                              (uint32_t) spaces->mappings.count);
        if (r < 0)
                return r;
        if (r > 0)
                forget_locations(spaces, space);
        for (uint32_t first; (first = range_map_take(&space->unmapped, mapping->start, mapping->end));)
                if (map_waiters(spaces, &announced, first) < 0)
                        return -ENOMEM;
        return 0;
}

int address_spaces_add_symbol(AddressSpaces *spaces, uint64_t mapping_key, const Symbol *symbol) {
        Symbol row = *symbol;
        if (address_is_made_up(row.start))
                row.start = row.end = 0;

        SymbolTable *table;
        uint32_t id;
        if (get_table(spaces, mapping_key, &table) < 0 || catalog_put_symbol(spaces->catalog, &row, &id) < 0)
                return -ENOMEM;
        if (id == CATALOG_NONE)
                return 0;

        int r = range_map_put(&table->symbols, symbol->start, symbol->end, id);
        if (r < 0)
                return r;
        spaces->symbols_version += r > 0;

        for (uint32_t first; (first = range_map_take(&table->unnamed, symbol->start, symbol->end));)
                if (name_waiters(spaces, table, first) < 0)
                        return -ENOMEM;
        return 0;
}

int address_spaces_add_lines(AddressSpaces *spaces, uint32_t pid, uint64_t mapping_key, uint64_t address,
                             uint32_t lines) {
        SymbolTable *table;
        if (get_table(spaces, mapping_key, &table) < 0 ||
            id_map_put_number(&table->lines, address,
                              (uint64_t) range_map_get(&table->symbols, address) << 32 | lines) < 0)
                return -ENOMEM;

        AddressSpace *space = id_map_get(&spaces->by_pid, pid);
        if (space && id_map_get_number(&space->locations, address) != 0)
                forget_locations(spaces, space);
        return refine_waiters(spaces, table, address, lines)
                       ?: name_waiters(spaces, table, range_map_take(&table->unnamed, address, address + 1));
}

static int locate(AddressSpaces *spaces, AddressSpace *space, uint64_t stored, uint32_t *ret_location) {
        Catalog *catalog = spaces->catalog;
        uint64_t address = address_of_lines(stored);
        Location location = { .address = address_is_made_up(address) ? 0 : address };
        RangeMap *waiting = NULL;
        SymbolTable *may_refine = NULL;

        uint32_t index = range_map_get(&space->mappings, address);
        if (index == 0) {
                location.scope = catalog_new_scope(catalog);
                waiting = &space->unmapped;
        } else {
                const AnnouncedMapping *announced = &spaces->mappings.items[index - 1];
                uint32_t lines;
                id_map_prefetch(&announced->table->unrefined, address);
                if (find_name(catalog, announced->table, address, &location.symbol, &lines) < 0)
                        return -ENOMEM;
                location.mapping = announced->mapping;
                location.lines = lines;
                location.lines_are_given = lines != CATALOG_NONE;
                if (announced->is_made_up)
                        location.address = 0;
                if (location.symbol == CATALOG_NONE && location.address == 0) {
                        location.scope = catalog_new_scope(catalog);
                        waiting = &announced->table->unnamed;
                } else if (location.symbol == CATALOG_NONE) {
                        /* An address in a known build is the same code in every chunk. Sharing it keeps a
                         * stripped program from costing memory for each chunk anew. Not so an
                         * assembly's: its names come from a runtime, which may tell one chunk and not
                         * another. */
                        location.scope =
                                catalog_knows_build(catalog, location.mapping) ? 0 : announced->table->scope;
                        waiting = &announced->table->unnamed;
                } else if (location.address != 0 && lines == CATALOG_NONE)
                        may_refine = announced->table;
        }

        if (catalog_put_location(catalog, &location, ret_location) < 0 ||
            (waiting && add_waiter(spaces, waiting, address, *ret_location) < 0) ||
            (may_refine && await_lines(spaces, may_refine, address, *ret_location) < 0))
                return -ENOMEM;
        return id_map_put_number(&space->locations, stored, (uint64_t) *ret_location + 1);
}

/* Takes the mark of a cut off the stack. `root` is its outermost address. */
static void read_end(const Catalog *catalog, uint64_t root, Stack *stack) {
        const Mapping *mapping = catalog_mapping(
                catalog, catalog_location(catalog, stack->locations[stack->depth - 1])->mapping);

        if (address_marks_cut(root, catalog_bytes(catalog, mapping->file_name), &stack->cause)) {
                stack->end = STACK_CUT;
                stack->depth--;
        } else
                stack->end = address_is_doubtful_root(root) ? STACK_END_UNKNOWN : STACK_WHOLE;
}

int address_spaces_resolve(AddressSpaces *spaces, AddressSpace *space, const uint64_t *addresses,
                           size_t count, uint32_t *ret_stack) {
        if (ARRAY_RESERVE(&spaces->stack, MAX(count, (size_t) 1)) < 0)
                return -ENOMEM;

        FOREACH_ARRAY(address, addresses, count)
                id_map_prefetch(&space->locations, *address);
        for (size_t i = 0; i < count; i++) {
                uint64_t known = id_map_get_number(&space->locations, addresses[i]);
                if (known != 0)
                        spaces->stack.items[i] = (uint32_t) (known - 1);
                else if (locate(spaces, space, addresses[i], &spaces->stack.items[i]) < 0)
                        return -ENOMEM;
        }

        Stack stack = { .locations = spaces->stack.items, .depth = count };
        if (count > 0)
                read_end(spaces->catalog, addresses[count - 1], &stack);
        return catalog_put_stack(spaces->catalog, stack, ret_stack);
}

#include "convert/read/nettrace/address-spaces.h"

/* The symbols under one of the input's mapping ids. */
typedef struct SymbolTable {
        RangeMap symbols; /* to the catalog's id */
        RangeMap unnamed; /* sampled addresses that wait for a symbol, to a waiter */
        uint32_t scope;
} SymbolTable;

typedef struct AnnouncedMapping {
        uint32_t mapping;
        SymbolTable *table;
} AnnouncedMapping;

/* A location that lacks a name. Those at one address form a list, by index + 1. */
typedef struct Waiter {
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
                                   &(Process){ pid, pid, .scope = catalog_new_scope(spaces->catalog) }, ret);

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

static int add_waiter(AddressSpaces *spaces, RangeMap *waiting, uint32_t location) {
        uint64_t address = catalog_location(spaces->catalog, location)->address;
        uint32_t first = range_map_get(waiting, address);
        if (first != 0 && spaces->waiters.items[first - 1].location == location)
                return 0;

        if (ARRAY_APPEND(&spaces->waiters, (Waiter){ location, first }) < 0 ||
            range_map_put(waiting, address, address + 1, (uint32_t) spaces->waiters.count) < 0)
                return -ENOMEM;
        return 0;
}

static int map_waiters(AddressSpaces *spaces, AddressSpace *space, const AnnouncedMapping *announced) {
        const Mapping *mapping = catalog_mapping(spaces->catalog, announced->mapping);

        for (uint32_t next; (next = range_map_take(&space->unmapped, mapping->start, mapping->end));)
                while (next != 0) {
                        Waiter waiter = spaces->waiters.items[next - 1];
                        uint32_t symbol =
                                range_map_get(&announced->table->symbols,
                                              catalog_location(spaces->catalog, waiter.location)->address);
                        if (catalog_map_location(spaces->catalog, waiter.location, announced->mapping) < 0 ||
                            catalog_name_location(spaces->catalog, waiter.location, symbol) < 0 ||
                            (symbol == CATALOG_NONE &&
                             add_waiter(spaces, &announced->table->unnamed, waiter.location) < 0))
                                return -ENOMEM;
                        next = waiter.next;
                }
        return 0;
}

int address_spaces_add_mapping(AddressSpaces *spaces, uint32_t pid, uint64_t key, const Mapping *mapping) {
        AnnouncedMapping announced;
        AddressSpace *space;
        if (address_spaces_get(spaces, pid, &space) < 0 || get_table(spaces, key, &announced.table) < 0 ||
            catalog_put_mapping(spaces->catalog, mapping, &announced.mapping) < 0 ||
            ARRAY_APPEND(&spaces->mappings, announced) < 0)
                return -ENOMEM;

        int r = range_map_put(&space->mappings, mapping->start, mapping->end,
                              (uint32_t) spaces->mappings.count);
        if (r < 0)
                return r;
        if (r > 0)
                forget_locations(spaces, space);
        return map_waiters(spaces, space, &announced);
}

int address_spaces_add_symbol(AddressSpaces *spaces, uint64_t mapping_key, const Symbol *symbol) {
        SymbolTable *table;
        uint32_t id;
        if (get_table(spaces, mapping_key, &table) < 0 ||
            catalog_put_symbol(spaces->catalog, symbol, &id) < 0)
                return -ENOMEM;

        int r = range_map_put(&table->symbols, symbol->start, symbol->end, id);
        if (r < 0)
                return r;
        spaces->symbols_version += r > 0;

        for (uint32_t next; (next = range_map_take(&table->unnamed, symbol->start, symbol->end));)
                for (; next != 0; next = spaces->waiters.items[next - 1].next)
                        if (catalog_name_location(spaces->catalog, spaces->waiters.items[next - 1].location,
                                                  id) < 0)
                                return -ENOMEM;
        return 0;
}

static int locate(AddressSpaces *spaces, AddressSpace *space, uint64_t address, uint32_t *ret_location) {
        Catalog *catalog = spaces->catalog;
        Location location = { .address = address };
        RangeMap *waiting = NULL;

        uint32_t index = range_map_get(&space->mappings, address);
        if (index == 0) {
                location.scope = catalog_new_scope(catalog);
                waiting = &space->unmapped;
        } else {
                const AnnouncedMapping *announced = &spaces->mappings.items[index - 1];
                location.mapping = announced->mapping;
                location.symbol = range_map_get(&announced->table->symbols, address);
                if (location.symbol == CATALOG_NONE) {
                        /* An address in a known build is the same code in every chunk. Sharing it keeps a
                         * stripped program from costing memory for each chunk anew. Not so an
                         * assembly's: its names come from a runtime, which may tell one chunk and not
                         * another. */
                        uint32_t metadata = catalog_mapping(catalog, location.mapping)->metadata;
                        bool known_build = strstr(catalog_text(catalog, metadata), "\"ELF\"");
                        location.scope = known_build ? 0 : announced->table->scope;
                        waiting = &announced->table->unnamed;
                }
        }

        if (catalog_put_location(catalog, &location, ret_location) < 0 ||
            (waiting && add_waiter(spaces, waiting, *ret_location) < 0))
                return -ENOMEM;
        return id_map_put_number(&space->locations, address, (uint64_t) *ret_location + 1);
}

int address_spaces_resolve(AddressSpaces *spaces, AddressSpace *space, const uint64_t *addresses,
                           size_t count, uint32_t *ret_stack) {
        if (ARRAY_RESERVE(&spaces->stack, MAX(count, (size_t) 1)) < 0)
                return -ENOMEM;

        for (size_t i = 0; i < count; i++) {
                uint64_t known = id_map_get_number(&space->locations, addresses[i]);
                if (known != 0)
                        spaces->stack.items[i] = (uint32_t) (known - 1);
                else if (locate(spaces, space, addresses[i], &spaces->stack.items[i]) < 0)
                        return -ENOMEM;
        }
        return catalog_put_stack(spaces->catalog, (Stack){ spaces->stack.items, count }, ret_stack);
}

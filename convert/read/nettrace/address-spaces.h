/* Turns the addresses in one input's stacks into the catalog's locations, by the rules of
 * docs/store-format.md: it follows processes, mappings and symbols as they are announced, and gives earlier
 * samples the names and lines that come late. Made-up addresses end here. */
#pragma once

#include "common/base/id-map.h"
#include "convert/stream/catalog.h"
#include "convert/stream/range-map.h"

typedef struct AddressSpaces AddressSpaces;

/* One process. Only the versions are for callers: they are unique in the input, and never 0. */
typedef struct AddressSpace {
        uint64_t process_version; /* while it stands, a thread keeps its id */
        uint64_t layout_version;  /* while it stands, a list of addresses keeps its stack id */

        uint32_t process;
        RangeMap mappings; /* to an index + 1 in the announced mappings */
        RangeMap unmapped; /* sampled addresses that wait for a mapping, to a waiter */
        IdMap locations;   /* address to location + 1 */
        uint64_t symbols_version;
} AddressSpace;

int address_spaces_new(Catalog *catalog, AddressSpaces **ret);
void address_spaces_free(AddressSpaces *spaces);

/* Starts the pid afresh, unless this is the late name of a process that was never announced. */
int address_spaces_add_process(AddressSpaces *spaces, const Process *process);

/* `key` is the input's own id for the mapping, by which symbols refer to it, before or after. */
int address_spaces_add_mapping(AddressSpaces *spaces, uint32_t pid, uint64_t key, const Mapping *mapping);
int address_spaces_add_symbol(AddressSpaces *spaces, uint64_t mapping_key, const Symbol *symbol);

/* `lines` is the catalog's id. */
int address_spaces_add_lines(AddressSpaces *spaces, uint32_t pid, uint64_t mapping_key, uint64_t address,
                             uint32_t lines);

/* The process that has this pid now. The result is valid until the next addition. */
int address_spaces_get(AddressSpaces *spaces, uint32_t pid, AddressSpace **ret);

/* Addresses are leaf first. */
int address_spaces_resolve(AddressSpaces *spaces, AddressSpace *space, const uint64_t *addresses,
                           size_t count, uint32_t *ret_stack);

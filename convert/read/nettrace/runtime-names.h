/* Names the stacks of one .NET process from its method and module events, which are given in time order with
 * the samples. Most names come after the samples that need them, and are then filled in in the catalog. Set
 * `catalog` in a zeroed struct. A payload that is incomplete fails its cursor and changes nothing. */
#pragma once

#include "common/base/id-map.h"
#include "convert/stream/catalog.h"
#include "convert/stream/range-map.h"

typedef enum RuntimeLeaf {
        RUNTIME_LEAF_UNMANAGED, /* UNMANAGED_CODE_TIME */
        RUNTIME_LEAF_MANAGED,   /* CPU_TIME */
        RUNTIME_LEAF_NONE,
        RUNTIME_LEAF_COUNT,
} RuntimeLeaf;

/* The catalog's stacks for one list of addresses. */
typedef struct ResolvedStack {
        uint64_t code_version;
        uint32_t by_leaf[RUNTIME_LEAF_COUNT];
} ResolvedStack;

typedef struct LateLocation {
        uint32_t location;
        uint32_t method; /* an id + 1, or 0 while no method is known to lie there */
} LateLocation;

typedef struct RuntimeNames {
        Catalog *catalog;
        Interner methods;
        IdMap method_locations; /* a method's id + 1 to its location + 1, once it is sampled */
        IdMap modules;          /* the runtime's id to two texts: its first name, and its present one */
        RangeMap code;          /* to a method's id + 1 */
        uint64_t code_version;  /* while it stands, an address keeps its name */

        RangeMap unknown; /* sampled addresses that wait for a method, to an index + 1 in `late` */
        size_t unknown_count;
        ARRAY(LateLocation) late;

        Interner address_lists;
        ARRAY(ResolvedStack) resolved; /* by the id of those */
        ARRAY(uint32_t) locations;
        Buffer key, scratch;
} RuntimeNames;

void runtime_names_deinit(RuntimeNames *names);

int runtime_names_add_module(RuntimeNames *names, Cursor *payload);

/* A method that is being unloaded names the samples so far, and no later ones. */
int runtime_names_add_method(RuntimeNames *names, Cursor *payload, bool unloaded);

/* Keeps a stack's addresses, leaf first, until its sample has its turn. */
int runtime_names_keep_addresses(RuntimeNames *names, const uint64_t *addresses, size_t count,
                                 uint32_t *ret_list);

/* The stack that the addresses mean now. */
int runtime_names_resolve(RuntimeNames *names, uint32_t list, RuntimeLeaf leaf, uint32_t *ret_stack);

/* Fills in the names that came late. */
int runtime_names_finish(RuntimeNames *names);

/* The program that a command line runs, with no folder, suffix or argument. For `dotnet`, its assembly. */
Bytes runtime_program_name(const char *command_line);

/* The part of a path that names its module: no folder, no extension, no ".ni". */
Bytes runtime_module_name(Bytes path);

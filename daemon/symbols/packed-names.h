/* The names of a large symbol table, compressed in small blocks. They are most of its size, and few of them
 * are ever asked for. A zeroed one is empty. */
#pragma once

#include "common/elf/symbol-table.h"

#define NAME_BLOCK_BYTES (16 * KIB)

typedef struct PackedNames {
        Buffer bytes;
        ARRAY(size_t) block_ends;
} PackedNames;

typedef struct NameBlock {
        char text[NAME_BLOCK_BYTES];
} NameBlock;

void packed_names_deinit(PackedNames *packed);

/* Moves the names out of a finished table, or only trims them if that is not worth it. After a failure the
 * table is only good for freeing. */
int packed_names_take(PackedNames *packed, CodeSymbolTable *table);

static inline bool packed_names_are_empty(const PackedNames *packed) {
        return packed->block_ends.count == 0;
}

/* The name of one of the table's symbols, in `room`; "" if memory ran out. It takes some microseconds. */
const char *packed_names_get(const PackedNames *packed, const CodeSymbol *symbol, NameBlock *room);

size_t packed_names_memory_bytes(const PackedNames *packed);

/* Names for ranges of addresses, from any source. Add to a zeroed table, finish it, then look up. A finished
 * table is never changed, so threads may share it. */
#pragma once

#include "common/base/array.h"
#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* Longer names are cut. */
#define SYMBOL_MAX_NAME_BYTES (4 * KIB)

/* Of several names for one address, the highest rank wins. */
typedef enum SymbolRank {
        /* Its size is only a bound: it ends at the next symbol, and counts for nothing inside one with a real
         * size. A label with no name only ends the label before it. */
        SYMBOL_RANK_LABEL,
        SYMBOL_RANK_LOCAL,
        SYMBOL_RANK_WEAK,
        SYMBOL_RANK_GLOBAL,
} SymbolRank;

typedef struct CodeSymbol {
        uint64_t start;
        uint32_t size;
        uint32_t name_offset : 30;
        uint32_t rank : 2;
} CodeSymbol;

typedef struct CodeSymbolTable {
        ARRAY(CodeSymbol) symbols;
        Buffer names;
} CodeSymbolTable;

void symbol_table_deinit(CodeSymbolTable *table);

/* Copies the name. Returns -E2BIG once the table is at its limit; it can still be finished. */
int symbol_table_add(CodeSymbolTable *table, uint64_t start, uint64_t size, Bytes name, SymbolRank rank);

/* Of all that has been added. */
uint64_t symbol_table_digest(const CodeSymbolTable *table, uint64_t seed);

/* Leaves the symbols sorted and disjoint: one that holds another is split around it. */
void symbol_table_finish(CodeSymbolTable *table);

/* For a finished table that is kept: gives back the room of the names that it has dropped. */
void symbol_table_trim_names(CodeSymbolTable *table);

/* NULL in a gap between symbols. */
const CodeSymbol *symbol_table_find(const CodeSymbolTable *table, uint64_t address);

static inline const char *symbol_table_name(const CodeSymbolTable *table, const CodeSymbol *symbol) {
        return (const char *) table->names.data + symbol->name_offset;
}

size_t symbol_table_memory_bytes(const CodeSymbolTable *table);

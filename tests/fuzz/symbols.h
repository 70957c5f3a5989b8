/* What must hold of any table of symbols, whatever it was read from. */
#pragma once

#include "common/elf/symbol-table.h"

static inline void finish_and_check(CodeSymbolTable *table) {
        uint64_t end = 0;

        symbol_table_finish(table);
        symbol_table_trim_names(table);
        ARRAY_FOREACH(symbol, &table->symbols) {
                if (symbol->start < end || symbol_table_find(table, symbol->start) != symbol ||
                    strlen(symbol_table_name(table, symbol)) - 1 >= SYMBOL_MAX_NAME_BYTES)
                        abort();
                end = symbol->start + symbol->size;
        }
}

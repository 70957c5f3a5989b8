#include "common/elf/symbol-table.h"

/* The largest real programs have about a million functions and 100 MiB of names. */
#define MAX_SYMBOLS (2 * MIB)
#define MAX_NAMES_BYTES (128 * MIB)
#define MAX_NAME_BYTES (4 * KIB)

void symbol_table_deinit(SymbolTable *table) {
        ARRAY_DEINIT(&table->symbols);
        buffer_deinit(&table->names);
}

int symbol_table_add(SymbolTable *table, uint64_t start, uint64_t size, Bytes name, SymbolRank rank) {
        if (size == 0 || size > UINT32_MAX || start + size < start || name.size == 0)
                return 0;
        if (table->symbols.count >= MAX_SYMBOLS || table->names.size >= MAX_NAMES_BYTES)
                return -E2BIG;

        Symbol symbol = { start, (uint32_t) size, (uint32_t) table->names.size, rank };
        buffer_append(&table->names, name.data, MIN(name.size, MAX_NAME_BYTES));
        buffer_append_u8(&table->names, 0);
        return table->names.failed ? -ENOMEM : ARRAY_APPEND(&table->symbols, symbol);
}

/* By address, then the preferred alias first: `read` before `__libc_read`. */
static int compare_symbols(const void *a, const void *b, void *table) {
        const Symbol *x = a, *y = b;
        if (x->start != y->start)
                return CMP(x->start, y->start);

        const char *x_name = symbol_table_name(table, x), *y_name = symbol_table_name(table, y);
        size_t x_underscores = strspn(x_name, "_"), y_underscores = strspn(y_name, "_");
        if (x_underscores != y_underscores)
                return CMP(x_underscores, y_underscores);
        if (x->rank != y->rank)
                return CMP((unsigned) y->rank, (unsigned) x->rank);

        size_t x_length = strlen(x_name), y_length = strlen(y_name);
        return x_length != y_length ? CMP(x_length, y_length) : strcmp(x_name, y_name);
}

void symbol_table_finish(SymbolTable *table) {
        if (table->symbols.count == 0)
                return;
        qsort_r(table->symbols.items, table->symbols.count, sizeof(Symbol), compare_symbols, table);

        Symbol *last = table->symbols.items;
        ARRAY_FOREACH(symbol, &table->symbols) {
                if (symbol->start == last->start)
                        continue;
                last->size = (uint32_t) MIN((uint64_t) last->size, symbol->start - last->start);
                *++last = *symbol;
        }
        table->symbols.count = (size_t) (last - table->symbols.items) + 1;
        ARRAY_SHRINK(&table->symbols);
        array_shrink(&table->names.data, &table->names.capacity, table->names.size, 1);
}

const Symbol *symbol_table_find(const SymbolTable *table, uint64_t address) {
        size_t count = ARRAY_COUNT_AT_OR_BELOW(&table->symbols, address);
        const Symbol *symbol = count > 0 ? &table->symbols.items[count - 1] : NULL;
        return symbol && address - symbol->start < symbol->size ? symbol : NULL;
}

size_t symbol_table_memory_bytes(const SymbolTable *table) {
        return table->symbols.capacity * sizeof(Symbol) + table->names.capacity;
}

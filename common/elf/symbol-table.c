#include "common/elf/symbol-table.h"

#include "common/base/hash.h"

/* The largest real programs have about a million functions and 100 MiB of names. */
#define MAX_SYMBOLS (2 * MIB)
#define MAX_NAMES_BYTES (128 * MIB)
/* Real functions nest two or three deep. */
#define MAX_NESTING 16

void symbol_table_deinit(CodeSymbolTable *table) {
        ARRAY_DEINIT(&table->symbols);
        buffer_deinit(&table->names);
}

int symbol_table_add(CodeSymbolTable *table, uint64_t start, uint64_t size, Bytes name, SymbolRank rank) {
        if (size == 0 || size > UINT32_MAX || start + size < start ||
            (name.size == 0 && rank != SYMBOL_RANK_LABEL))
                return 0;
        if (table->symbols.count >= MAX_SYMBOLS || table->names.size >= MAX_NAMES_BYTES)
                return -E2BIG;

        CodeSymbol symbol = { .start = start,
                              .size = (uint32_t) size,
                              .name_offset = (uint32_t) table->names.size,
                              .rank = rank };
        buffer_append(&table->names, name.data, MIN(name.size, SYMBOL_MAX_NAME_BYTES));
        buffer_append_u8(&table->names, 0);
        return table->names.failed ? -ENOMEM : ARRAY_APPEND(&table->symbols, symbol);
}

uint64_t symbol_table_digest(const CodeSymbolTable *table, uint64_t seed) {
        seed = hash_bytes(table->symbols.items, table->symbols.count * sizeof(CodeSymbol), seed);
        return hash_bytes(table->names.data, table->names.size, seed);
}

static bool is_label(const CodeSymbol *symbol) {
        return symbol->rank == SYMBOL_RANK_LABEL;
}

static uint64_t end_of(const CodeSymbol *symbol) {
        return symbol->start + symbol->size;
}

/* By address; there, the outer before the inner, and labels last. Aliases are equal. */
static int compare_ranges(const void *a, const void *b) {
        const CodeSymbol *x = a, *y = b;
        if (x->start != y->start)
                return CMP(x->start, y->start);
        return CMP(is_label(y) ? 0 : y->size, is_label(x) ? 0 : x->size);
}

static void sort(CodeSymbolTable *table) {
        for (size_t i = 1; i < table->symbols.count; i++)
                if (compare_ranges(&table->symbols.items[i - 1], &table->symbols.items[i]) > 0) {
                        ARRAY_SORT(&table->symbols, compare_ranges);
                        return;
                }
}

/* `read` is better than `__libc_read`. */
static bool is_better_alias(const CodeSymbolTable *table, const CodeSymbol *x, const CodeSymbol *y) {
        const char *x_name = symbol_table_name(table, x), *y_name = symbol_table_name(table, y);
        if (!x_name[0] || !y_name[0])
                return x_name[0];

        size_t x_underscores = strspn(x_name, "_"), y_underscores = strspn(y_name, "_");
        if (x_underscores != y_underscores)
                return x_underscores < y_underscores;
        if (x->rank != y->rank)
                return x->rank > y->rank;

        size_t x_length = strlen(x_name), y_length = strlen(y_name);
        return x_length != y_length ? x_length < y_length : strcmp(x_name, y_name) < 0;
}

static void drop_aliases(CodeSymbolTable *table) {
        CodeSymbol *last = table->symbols.items;

        FOREACH_ARRAY(symbol, table->symbols.items + 1, table->symbols.count - 1) {
                if (compare_ranges(last, symbol) != 0)
                        *++last = *symbol;
                else if (is_better_alias(table, symbol, last))
                        *last = *symbol;
        }
        table->symbols.count = (size_t) (last - table->symbols.items) + 1;
}

static void settle_labels(CodeSymbolTable *table) {
        uint64_t covered_until = 0;
        size_t count = 0;

        ARRAY_FOREACH(symbol, &table->symbols) {
                if (!is_label(symbol))
                        covered_until = MAX(covered_until, end_of(symbol));
                else if (symbol->start < covered_until || !symbol_table_name(table, symbol)[0])
                        continue;
                else if (symbol + 1 != symbol_end)
                        symbol->size = (uint32_t) (MIN(end_of(symbol), symbol[1].start) - symbol->start);
                table->symbols.items[count++] = *symbol;
        }
        table->symbols.count = count;
}

static void drop_unused_names(CodeSymbolTable *table) {
        _cleanup_(buffer_deinit) Buffer names = { 0 };
        size_t used_bytes = 0;

        ARRAY_FOREACH(symbol, &table->symbols)
                used_bytes += strlen(symbol_table_name(table, symbol)) + 1;
        if (used_bytes > table->names.size - table->names.size / 8 || !buffer_reserve(&names, used_bytes))
                return;

        ARRAY_FOREACH(symbol, &table->symbols) {
                const char *name = symbol_table_name(table, symbol);
                symbol->name_offset = (uint32_t) names.size;
                buffer_append(&names, name, strlen(name) + 1);
        }
        buffer_deinit(&table->names);
        table->names = TAKE_STRUCT(names);
}

typedef struct Splitter {
        CodeSymbol open[MAX_NESTING]; /* the innermost last */
        size_t depth;
        uint64_t position;
        CodeSymbol *next_piece;
} Splitter;

static void emit_pieces_until(Splitter *splitter, uint64_t limit) {
        while (splitter->depth > 0) {
                CodeSymbol piece = splitter->open[splitter->depth - 1];
                uint64_t end = end_of(&piece), stop = MIN(end, limit);
                if (stop > splitter->position) {
                        piece.start = splitter->position;
                        piece.size = (uint32_t) (stop - piece.start);
                        *splitter->next_piece++ = piece;
                        splitter->position = stop;
                }
                if (end > limit)
                        break;
                splitter->depth--;
        }
        splitter->position = limit;
}

/* A symbol that starts inside another adds one piece at most. Without room for those, outer symbols end at
 * their first inner one. */
static void split_nested(CodeSymbolTable *table) {
        size_t count = table->symbols.count, inner_count = 0;
        uint64_t covered_until = 0;

        ARRAY_FOREACH(symbol, &table->symbols) {
                inner_count += symbol->start < covered_until;
                covered_until = MAX(covered_until, end_of(symbol));
        }
        if (inner_count == 0)
                return;

        bool has_room = ARRAY_RESERVE(&table->symbols, count + inner_count) >= 0;
        CodeSymbol *items = table->symbols.items;
        CodeSymbol *input = memmove(items + (has_room ? inner_count : 0), items, count * sizeof *items);
        Splitter splitter = { .next_piece = items };

        for (size_t i = 0; i < count; i++) {
                CodeSymbol symbol = input[i];
                emit_pieces_until(&splitter, symbol.start);
                if (splitter.depth == (has_room ? MAX_NESTING : 1))
                        splitter.depth--;
                splitter.open[splitter.depth++] = symbol;
        }
        emit_pieces_until(&splitter, UINT64_MAX);
        table->symbols.count = (size_t) (splitter.next_piece - items);
}

void symbol_table_finish(CodeSymbolTable *table) {
        if (table->symbols.count == 0)
                return;

        sort(table);
        drop_aliases(table);
        settle_labels(table);
        split_nested(table);
        ARRAY_SHRINK(&table->symbols);
}

void symbol_table_trim_names(CodeSymbolTable *table) {
        drop_unused_names(table);
        array_shrink(&table->names.data, &table->names.capacity, table->names.size, 1);
}

const CodeSymbol *symbol_table_find(const CodeSymbolTable *table, uint64_t address) {
        size_t count = ARRAY_COUNT_AT_OR_BELOW(&table->symbols, address);
        const CodeSymbol *symbol = count > 0 ? &table->symbols.items[count - 1] : NULL;
        return symbol && address - symbol->start < symbol->size ? symbol : NULL;
}

size_t symbol_table_memory_bytes(const CodeSymbolTable *table) {
        return table->symbols.capacity * sizeof(CodeSymbol) + table->names.capacity;
}

#include "common/elf/go-table.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
/* Functions may share names and runs of values; this bounds the work, against the table's size. */
#define MAX_SHARING 4

static uint64_t read_word(Cursor *cursor, size_t size) {
        return size == sizeof(uint32_t) ? cursor_u32(cursor) : cursor_u64(cursor);
}

static Cursor part_from(Cursor whole, uint64_t offset) {
        cursor_seek(&whole, offset);
        return cursor_split(&whole, cursor_remaining(&whole));
}

bool go_table_parse(Cursor bytes, GoTable *ret) {
        const Cursor whole = cursor_split(&bytes, cursor_remaining(&bytes));
        Cursor header = whole;
        uint32_t magic = cursor_u32(&header);
        if ((magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u16(&header) != 0)
                return false;

        GoTable go = { .relative = magic != MAGIC_1_16,
                       .has_start_lines = magic == MAGIC_1_20,
                       .address = whole.origin,
                       .instruction_bytes = cursor_u8(&header) };
        size_t word = go.word_bytes = cursor_u8(&header);
        if ((word != 4 && word != 8) || go.instruction_bytes == 0 || go.instruction_bytes > 4)
                return false;

        go.function_count = read_word(&header, word);
        cursor_skip(&header, word); /* the number of files */
        go.text_start = go.relative ? read_word(&header, word) : 0;
        go.names = part_from(whole, read_word(&header, word));
        go.units = part_from(whole, read_word(&header, word));
        go.files = part_from(whole, read_word(&header, word));
        go.pc_values = part_from(whole, read_word(&header, word));
        go.functions = part_from(whole, read_word(&header, word));
        if (header.failed || go.names.failed || go.pc_values.failed || go.function_count == 0 ||
            go.names.origin < cursor_offset(&header) || go.functions.origin <= go.names.origin ||
            go.function_count > go.functions.size / (2 * go_table_field_bytes(&go)))
                return false;

        *ret = go;
        return true;
}

/* A function's changes of the stack pointer cover it exactly, while C code may lie before the next entry. */
static uint64_t measure(const GoTable *go, uint32_t offset, size_t *budget) {
        Cursor values = part_from(go->pc_values, offset);
        uint64_t size = 0;

        values = cursor_split(&values, MIN(values.size, *budget));
        while ((cursor_uleb(&values) != 0 || size == 0) && !values.failed)
                size += cursor_uleb(&values) * go->instruction_bytes;
        *budget -= values.position;
        return size;
}

static Bytes read_name(const GoTable *go, uint32_t offset, size_t *budget) {
        Cursor names = part_from(go->names, offset);
        Bytes name = cursor_bytes(&names, MIN(names.size, SYMBOL_MAX_NAME_BYTES));

        name.size = strnlen((const char *) name.data, name.size);
        *budget -= MIN(name.size, *budget);
        return name;
}

int go_table_add_symbols(const GoTable *go, CodeSymbolTable *table) {
        size_t field = go_table_field_bytes(go), budget = MAX_SHARING * go->names.size;
        Cursor entries = go->functions;
        uint64_t start = read_word(&entries, field);

        for (uint64_t i = 0; i < go->function_count && budget > 0; i++) {
                Cursor function = part_from(go->functions, read_word(&entries, field));
                uint64_t next = read_word(&entries, field);
                bool consistent = read_word(&function, field) == start && next > start;
                Bytes name = read_name(go, cursor_u32(&function), &budget);
                cursor_skip(&function, 2 * sizeof(uint32_t)); /* arguments, deferred return */
                uint32_t stack_changes = cursor_u32(&function);

                if (consistent && !function.failed) {
                        uint64_t size = stack_changes != 0 ? measure(go, stack_changes, &budget) : UINT64_MAX;
                        int r = symbol_table_add(table, go->text_start + start, MIN(size, next - start), name,
                                                 SYMBOL_RANK_LOCAL);
                        if (r < 0)
                                return r;
                }
                start = next;
        }
        return 0;
}

/* The table of functions that Go's runtime keeps for its own stack traces (pclntab), from Go 1.16 on. */
#pragma once

#include "common/elf/symbol-table.h"

/* Owns nothing. */
typedef struct GoTable {
        size_t word_bytes, instruction_bytes;
        bool relative;        /* from Go 1.18: functions are given as offsets from `text_start` */
        bool has_start_lines; /* from Go 1.20 */
        uint64_t address;
        uint64_t text_start; /* 0 if the table does not say */
        uint64_t function_count;
        Cursor names, units, files, pc_values, functions;
} GoTable;

/* Of an address or an offset in the list of functions. */
static inline size_t go_table_field_bytes(const GoTable *go) {
        return go->relative ? sizeof(uint32_t) : go->word_bytes;
}

/* The bytes may go on past the table's end. Returns false unless they start with a table. */
bool go_table_parse(Cursor bytes, GoTable *ret);

int go_table_add_symbols(const GoTable *go, CodeSymbolTable *table);

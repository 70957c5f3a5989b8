/* A unit's table of lines, of DWARF 2 to 5, read row by row. libdw holds all rows and sorts them, which mixes
 * the rows of code that the linker has discarded or folded with those of real code. */
#pragma once

#include "common/base/array.h"
#include "common/base/buffer.h"
#include "common/base/cursor.h"

typedef struct LineFile {
        const char *name;
        uint64_t folder;
} LineFile;

typedef struct LineStrings {
        Cursor plain, of_lines; /* .debug_str and .debug_line_str */
        const char *unit_folder;
} LineStrings;

/* It points into the bytes and the strings that it was given. */
typedef struct LineTable {
        ARRAY(LineFile) folders, files;
        Cursor program;
        Bytes argument_counts;
        uint8_t instruction_bytes, line_range, opcode_base;
        int8_t line_base;
} LineTable;

/* The table must be zeroed, and is to be freed after a failure too. */
int line_table_init(LineTable *table, Bytes bytes, const LineStrings *strings);
void line_table_deinit(LineTable *table);

typedef struct LineSpan {
        uint64_t start, end;
        uint64_t sequence_start;
        uint64_t file;
        uint32_t line;
} LineSpan;

/* Calls the handler for each run of code that has one line, until it returns false. */
void line_table_run(const LineTable *table, bool (*handler)(void *userdata, const LineSpan *span),
                    void *userdata);

/* Replaces the content of `path`, which is empty if there is no such file. */
void line_table_path(const LineTable *table, uint64_t file, Buffer *path);

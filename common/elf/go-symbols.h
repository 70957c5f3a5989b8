/* Names for a Go program that has been stripped, from the table that its runtime cannot do without. */
#pragma once

#include "common/elf/elf-file.h"
#include "common/elf/go-table.h"

/* By the marks that its linker leaves. */
bool go_is_program(ElfFile *file);

/* The table is valid as long as the file. */
bool go_table_find(ElfFile *file, GoTable *ret);

/* A word of the runtime's `moduledata` in a 64-bit program, or 0. */
uint64_t go_module_word(ElfFile *file, const GoTable *go, size_t index);

/* Returns 1 if the file has such a table. */
int go_symbols_add(ElfFile *file, CodeSymbolTable *table);

/* Names for a Go program that has been stripped, from the table that its runtime cannot do without. */
#pragma once

#include "common/elf/elf-file.h"
#include "common/elf/go-table.h"

/* The table is valid as long as the file. */
bool go_table_find(ElfFile *file, GoTable *ret);

/* Returns 1 if the file has such a table. */
int go_symbols_add(ElfFile *file, CodeSymbolTable *table);

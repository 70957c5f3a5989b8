/* Names for the stubs through which a file calls other files' functions, on x86-64 and aarch64. */
#pragma once

#include "common/elf/elf-file.h"
#include "common/elf/symbol-table.h"

/* Adds `name@plt` for each. A stub whose target is chosen at run time takes the name of the function that
 * chooses, so the table must have the file's other symbols already. */
int plt_symbols_add(ElfFile *file, CodeSymbolTable *table);

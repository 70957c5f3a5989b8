/* Function names from all that an ELF file and its debug file hold. */
#pragma once

#include "common/elf/elf-file.h"
#include "common/elf/symbol-table.h"

/* `debug_file` may be NULL. The data of both is released. Damage only leaves names out. Returns 1 if there
 * are names for local functions too, and 0 if the file is stripped of them. */
int elf_symbols_add(ElfFile *file, ElfFile *debug_file, CodeSymbolTable *table);

/* Function names from an ELF file's symbol tables. */
#pragma once

#include "common/elf/elf-file.h"
#include "common/elf/symbol-table.h"

/* Adds those of .symtab, or of .dynsym where there is none. Damage only leaves names out. */
int elf_symbols_add(ElfFile *file, SymbolTable *table);

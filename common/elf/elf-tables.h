/* Finds an ELF file's tables of symbols and relocations. All are valid as long as the file's data. */
#pragma once

#include "common/elf/string-window.h"

/* Empty if the file has no such table. */
typedef struct ElfSymbols {
        Elf_Data *entries;
        const Elf_Data *names;
        StringWindow *window; /* in place of `names` */
} ElfSymbols;

void elf_symbols_deinit(ElfSymbols *symbols);

ElfSymbols elf_static_symbols(ElfFile *file);
/* Also of a file without section headers. Their names are in no order, so those are read whole if all are
 * wanted. */
ElfSymbols elf_dynamic_symbols(ElfFile *file, bool wants_all_names);

/* False past the end. */
bool elf_symbols_get(const ElfSymbols *symbols, size_t index, GElf_Sym *ret);
/* As the file has it, with any version; empty if it is damaged. Valid until the next call. */
Bytes elf_symbols_name(const ElfSymbols *symbols, const GElf_Sym *symbol);
size_t elf_symbols_names_bytes(const ElfSymbols *symbols);
/* How many bytes of names to copy at most. Symbols may share their names' bytes, and a small file must not
 * make a huge table that way. */
size_t elf_symbols_name_budget(const ElfSymbols *symbols);

/* Finds a dynamic symbol that the file defines. */
bool elf_find_export(ElfFile *file, const char *name, GElf_Sym *ret);

typedef enum ElfRelocations {
        ELF_RELOCATIONS_ALL,      /* but for the PLT's */
        ELF_RELOCATIONS_SYMBOLIC, /* the same without the relative ones, which are most */
        ELF_RELOCATIONS_PLT,
} ElfRelocations;

/* For gelf_getrela(), which takes NULL for an empty table. */
Elf_Data *elf_relocations(ElfFile *file, ElfRelocations which);

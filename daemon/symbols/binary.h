/* All that is kept of one ELF file. It never changes once it is loaded, and needs the file no more. */
#pragma once

#include "common/elf/elf-file.h"
#include "common/elf/symbol-table.h"
#include "daemon/unwind/unwind-table.h"

typedef struct Binary {
        size_t references; /* counted on the main thread only */
        ElfLayout layout;
        SymbolTable symbols;
        UnwindTable *unwind; /* or NULL */
} Binary;

/* Slow: for a worker thread. */
int binary_load(int fd, Binary **ret);

Binary *binary_ref(Binary *binary);
void binary_unref(Binary *binary);
DEFINE_CLEANUP(Binary *, binary_unref)

/* The name as people read it; valid until `scratch` changes. */
const char *binary_symbol_name(const Binary *binary, const Symbol *symbol, Buffer *scratch);

size_t binary_memory_bytes(const Binary *binary);

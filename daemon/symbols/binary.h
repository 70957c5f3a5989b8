/* All that is kept of one ELF file. It never changes once it is loaded, and needs the file no more. */
#pragma once

#include "common/elf/elf-file.h"
#include "common/elf/symbol-table.h"

typedef struct Binary {
        size_t references; /* counted on the main thread only */
        ElfLayout layout;
        SymbolTable symbols;
} Binary;

/* Slow: for a worker thread. */
int binary_load(int fd, Binary **ret);

Binary *binary_ref(Binary *binary);
void binary_unref(Binary *binary);
DEFINE_CLEANUP(Binary *, binary_unref)

size_t binary_memory_bytes(const Binary *binary);

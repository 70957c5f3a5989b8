/* All that is kept of one ELF file or ReadyToRun image. Its tables never change once it is loaded, and need
 * the file no more. */
#pragma once

#include <stdatomic.h>

#include "common/elf/elf-file.h"
#include "common/unwind/unwind-table.h"
#include "daemon/symbols/assemblies.h"
#include "daemon/symbols/packed-names.h"

typedef struct Binary {
        atomic_size_t references;
        ElfLayout layout;
        CodeSymbolTable symbols; /* for a name, ask binary_symbol_name() */
        PackedNames packed_names;
        UnwindTable *unwind; /* or NULL */
        Assemblies assemblies;
        const BinaryRuntime *runtime; /* whose binary it is; or NULL */
        Buffer runtime_facts;
        /* Of the build id and of all that the tables are built from. Anyone can forge a build id, so it is
         * this that lets copies of a file share a binary. */
        uint64_t digest;
        bool stripped, damaged;
        int64_t demangling_debt_ns; /* the main thread's */
} Binary;

/* Loading is slow: for a worker thread. The first step gives the digest, and the second makes the tables.
 * `debug_file` and `detect` may be NULL. */
int binary_gather(ElfFile *file, ElfFile *debug_file, RuntimeDetector *detect, Binary **ret);
int binary_build(Binary *binary, ElfFile *file, ElfFile *debug_file);

/* Both steps for a file that is no ELF file. Returns -ENOEXEC unless it is a ReadyToRun image. */
int binary_load_image(int fd, Binary **ret);

/* With no tables: only what it takes to name its addresses later. NULL if memory ran out. */
Binary *binary_new_bare(const ElfFile *file);

/* Both steps, with no debug file and no runtime. */
int binary_load(int fd, Binary **ret);

Binary *binary_ref(Binary *binary);
void binary_unref(Binary *binary);
DEFINE_CLEANUP(Binary *, binary_unref)

/* The name as people read it; valid until `scratch` changes. For the main thread. */
const char *binary_symbol_name(const Binary *binary, const CodeSymbol *symbol, Buffer *scratch);

size_t binary_memory_bytes(const Binary *binary);

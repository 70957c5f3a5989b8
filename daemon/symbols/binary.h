/* All that is kept of one ELF file, or of a runtime's image. Its tables never change once it is loaded, and
 * need the file no more. */
#pragma once

#include <stdatomic.h>

#include "common/elf/elf-file.h"
#include "common/unwind/unwind-table.h"
#include "daemon/symbols/packed-names.h"
#include "daemon/symbols/precompiled.h"

/* What a runtime knows of mapped files other than ELF's own parts. Each member is needed. For any thread. */
typedef struct RuntimeFiles {
        /* Slow. `file` is NULL unless it is an ELF file. Another kind of file, or damage, only leaves methods
         * out. */
        int (*read_precompiled)(int fd, ElfFile *file, Precompiled *ret);
        /* Of a file that is no ELF file: the members of its mappings' metadata, to be freed; or NULL. */
        char *(*identify)(int fd);
        /* Whether a file of that name, if it is no ELF file, has code that keeps frame pointers. */
        bool (*may_be_image)(const char *path);
        /* Whether it is memory that a JIT fills, and that holds neither tables nor a copy of a file's code.
         */
        bool (*is_code_heap)(const char *path);
} RuntimeFiles;

/* How the runtimes, which are a later stage, are asked about a file. Zeroed, none is. */
typedef struct FileReaders {
        RuntimeDetector *detect;
        const RuntimeFiles *files;
} FileReaders;

typedef struct Binary {
        atomic_size_t references;
        ElfLayout layout;
        CodeSymbolTable symbols; /* for a name, ask binary_symbol_name() */
        PackedNames packed_names;
        UnwindTable *unwind; /* or NULL */
        Precompiled precompiled;
        const BinaryRuntime *runtime; /* whose binary it is; or NULL */
        Buffer runtime_facts;
        /* Of the build id and of all that the tables are built from. Anyone can forge a build id, so it is
         * this that lets copies of a file share a binary. */
        uint64_t digest;
        bool stripped, damaged;
        int64_t demangling_debt_ns; /* the main thread's */
} Binary;

/* Loading is slow: for a worker thread. The first step gives the digest, and the second makes the tables.
 * `debug_file` may be NULL. */
int binary_gather(ElfFile *file, ElfFile *debug_file, FileReaders readers, Binary **ret);
int binary_build(Binary *binary, ElfFile *file, ElfFile *debug_file);

/* Both steps for a file that is no ELF file. Returns -ENOEXEC unless it has precompiled code. */
int binary_load_image(int fd, const RuntimeFiles *files, Binary **ret);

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

/* What a file tells of its precompiled .NET methods: where each lies, and how to unwind it. The file is one
 * ReadyToRun image, or a single-file app with many behind its ELF part. All places are offsets in the file.
 */
#pragma once

#include "common/elf/elf-file.h"
#include "common/unwind/unwind-table.h"

typedef struct MethodExtent {
        uint32_t start, end; /* with its funclets */
} MethodExtent;

/* Zeroed, it has none. */
typedef struct Assemblies {
        ARRAY(MethodExtent) methods; /* sorted and disjoint */
        UnwindTable *unwind;         /* NULL unless they are for x86-64 */
        uint64_t digest;
} Assemblies;

/* Slow: for a worker thread. Another kind of file, or damage, only leaves methods out. */
int assemblies_read_image(int fd, Assemblies *ret);
int assemblies_read_bundle(ElfFile *file, Assemblies *ret);
void assemblies_deinit(Assemblies *assemblies);

/* NULL between methods, where the stubs lie. */
const MethodExtent *assemblies_find_method(const Assemblies *assemblies, uint64_t file_offset);

size_t assemblies_memory_bytes(const Assemblies *assemblies);

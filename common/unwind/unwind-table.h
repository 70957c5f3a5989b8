/* An ELF file's call frame information, compiled into a compact table. Its rules never change once it is
 * built. */
#pragma once

#include "common/unwind/binary-runtime.h"

typedef struct UnwindTable UnwindTable;

/* Slow: for a worker thread. `debug_file` and `runtime` may be NULL. Damage only leaves rows out. */
int unwind_table_build(ElfFile *file, ElfFile *debug_file, const BinaryRuntime *runtime, UnwindTable **ret);
void unwind_table_free(UnwindTable *table);
DEFINE_CLEANUP(UnwindTable *, unwind_table_free)

/* A digest of all that the table would be built from, but for a runtime's facts and the rule-less code of a
 * large file. */
uint64_t unwind_table_digest(ElfFile *file, ElfFile *debug_file, uint64_t seed);

size_t unwind_table_memory_bytes(const UnwindTable *table);

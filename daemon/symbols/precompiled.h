/* Code that a runtime has compiled ahead of time, and that lies in a file but in no ELF segment. The file
 * tells where each method lies and how to unwind it; the running process names it. All places are offsets in
 * the file. */
#pragma once

#include "common/unwind/unwind-table.h"

typedef struct MethodExtent {
        uint32_t start, end;
} MethodExtent;

/* Zeroed, it has none. */
typedef struct Precompiled {
        ARRAY(MethodExtent) methods; /* sorted and disjoint */
        UnwindTable *unwind;         /* or NULL */
        uint64_t digest;
} Precompiled;

void precompiled_deinit(Precompiled *precompiled);

/* NULL between methods, where the stubs lie. */
const MethodExtent *precompiled_find_method(const Precompiled *precompiled, uint64_t file_offset);

size_t precompiled_memory_bytes(const Precompiled *precompiled);

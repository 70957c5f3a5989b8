#include "daemon/symbols/precompiled.h"

void precompiled_deinit(Precompiled *precompiled) {
        ARRAY_DEINIT(&precompiled->methods);
        unwind_table_free(TAKE_PTR(precompiled->unwind));
}

static int compare_to_extent(const void *offset, const void *extent) {
        const uint64_t *x = offset;
        const MethodExtent *y = extent;
        return *x < y->start ? -1 : *x >= y->end;
}

const MethodExtent *precompiled_find_method(const Precompiled *precompiled, uint64_t file_offset) {
        if (precompiled->methods.count == 0)
                return NULL;
        return bsearch(&file_offset, precompiled->methods.items, precompiled->methods.count,
                       sizeof(MethodExtent), compare_to_extent);
}

size_t precompiled_memory_bytes(const Precompiled *precompiled) {
        return precompiled->methods.capacity * sizeof(MethodExtent) +
               unwind_table_memory_bytes(precompiled->unwind);
}

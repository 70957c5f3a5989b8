#include "daemon/unwind/unwind-table.h"

/* With no table, stacks come from the frame-pointer chain. */
int unwind_table_build(ElfFile *file, ElfFile *debug_file, UnwindTable **ret) {
        *ret = NULL;
        return 0;
}

void unwind_table_free(UnwindTable *table) {
        free(table);
}

uint64_t unwind_table_digest(ElfFile *file, ElfFile *debug_file, uint64_t seed) {
        return seed;
}

size_t unwind_table_memory_bytes(const UnwindTable *table) {
        return 0;
}

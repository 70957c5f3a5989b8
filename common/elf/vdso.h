/* The code that the kernel maps into every process. Our own copy stands for all of them. */
#pragma once

#include "common/elf/elf-file.h"
#include "common/elf/symbol-table.h"

#define VDSO_PATH "[vdso]"

/* False for the vDSO of a 32-bit process, which is another one. */
static inline bool vdso_is_like_ours(const char *path, uint64_t inode, uint64_t start) {
        return inode == 0 && streq(path, VDSO_PATH) && start > UINT32_MAX;
}

/* Returns a descriptor of a file in memory that holds a copy. */
int vdso_copy_to_file(void);

/* An exported function may be just a jump to a nameless one that does the work. This gives that the name. */
int vdso_add_jump_targets(ElfFile *file, CodeSymbolTable *table);

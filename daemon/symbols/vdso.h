/* The code that the kernel maps into every process. The daemon's own copy stands for all of them. */
#pragma once

#include "daemon/process/procfs.h"

/* False for the vDSO of a 32-bit process, which is another one. */
bool vdso_is_like_ours(const MappingReport *report);

/* Returns a descriptor of a file in memory that holds a copy. */
int vdso_copy_to_file(void);

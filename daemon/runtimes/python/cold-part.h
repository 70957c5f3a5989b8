/* With a profile to go by, GCC moves a function's rare paths elsewhere, and a stripped file has no name for
 * them. */
#pragma once

#include "common/elf/elf-file.h"
#include "daemon/runtimes/interpreters/weave.h"

/* For a large function on x86-64. Empty if it has no such part. */
LinkRange find_cold_part(ElfFile *file, LinkRange function);

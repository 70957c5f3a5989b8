/* MiniDebugInfo: the section .gnu_debugdata holds a small ELF file of symbols, packed with xz. */
#pragma once

#include "common/elf/elf-file.h"

/* Returns -EBADMSG if it is damaged, and -EFBIG if it unpacks to more than any real one. */
int debug_data_open(Bytes packed, ElfFile **ret);

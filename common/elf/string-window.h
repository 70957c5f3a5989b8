/* Reads a large table of strings piece by piece, so that it need not be in memory beside the names that are
 * copied from it. Linkers write the strings in much the order of their symbols. */
#pragma once

#include "common/elf/elf-file.h"

typedef struct StringWindow StringWindow;

/* Gives NULL for a table that is better read whole. It is valid as long as the file's data; free() it. */
StringWindow *string_window_new(ElfFile *file, Elf_Scn *section);

size_t string_window_table_bytes(const StringWindow *window);

/* The table from `offset` on: at least SYMBOL_MAX_NAME_BYTES, if it has them. Valid until the next call. */
Cursor string_window_at(StringWindow *window, uint64_t offset);

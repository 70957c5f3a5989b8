/* Finds a file's call frame information. The cursors are empty where there is none, or too much. */
#pragma once

#include "common/elf/elf-file.h"

/* Valid as long as the file. Its origin is its address, and it may go on past its end. */
Cursor frame_sections_eh_frame(ElfFile *file);

/* As it is stored; valid as long as the file, which may be NULL. */
Cursor frame_sections_stored_debug_frame(ElfFile *file);

/* If it had to be unpacked, it lies in `*ret_memory`, which the caller frees. */
Cursor frame_sections_debug_frame(ElfFile *file, void **ret_memory);

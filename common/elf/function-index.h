/* Where functions start and end, named or not, by the search table of .eh_frame_hdr. It owns nothing, and is
 * valid as long as its file. */
#pragma once

#include "common/elf/elf-file.h"

typedef struct FunctionIndex {
        Cursor table;
        uint64_t base;
        Elf_Scn *frames;
        uint64_t frames_address;
        int fd; /* few entries of `frames` are needed, so each is read by itself */
} FunctionIndex;

/* Empty if the file has no table in the form that linkers write. */
FunctionIndex function_index_of(ElfFile *file);

/* The size of the function that starts exactly there, or 0. */
uint64_t function_index_size_at(const FunctionIndex *index, uint64_t address);

/* Where the first function above the address starts, or UINT64_MAX. */
uint64_t function_index_next_start(const FunctionIndex *index, uint64_t address);

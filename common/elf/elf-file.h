/* An untrusted ELF file, read through libelf with read() and never mapped: its owner could cut it short. */
#pragma once

#include <gelf.h>

#include "common/base/cursor.h"

#define ELF_MAX_BUILD_ID_BYTES 64
#define ELF_MAX_CODE_SEGMENTS 8

typedef struct ElfSegment {
        uint64_t file_offset;
        uint64_t address;
        uint64_t size;
} ElfSegment;

/* What identifies a file and places its code. Plain data. */
typedef struct ElfLayout {
        char build_id[2 * ELF_MAX_BUILD_ID_BYTES + 1]; /* lower-case hex, or empty */
        ElfSegment code[ELF_MAX_CODE_SEGMENTS];
        size_t code_count;
} ElfLayout;

typedef struct ElfFile {
        Elf *elf;
        GElf_Ehdr header;
        ElfLayout layout;
} ElfFile;

/* The descriptor stays the caller's, and must outlive the file. Returns -ENOEXEC if it is no ELF file. */
int elf_file_open(int fd, ElfFile **ret);
void elf_file_free(ElfFile *file);
DEFINE_CLEANUP(ElfFile *, elf_file_free)

/* A section's content, valid as long as the file; NULL if it is absent, damaged or too large. */
Elf_Data *elf_file_section_data(Elf_Scn *section);

/* The segment of code that holds a file offset, or NULL. */
const ElfSegment *elf_layout_segment(const ElfLayout *layout, uint64_t file_offset);

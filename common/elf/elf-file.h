/* An untrusted ELF file, read through libelf with read() and never mapped: its owner could cut it short. */
#pragma once

#include <gelf.h>

#include "common/base/array.h"
#include "common/base/cursor.h"

#define ELF_MAX_BUILD_ID_BYTES 64
#define ELF_MAX_CODE_SEGMENTS 8
/* Above any one table of the largest real programs. */
#define ELF_MAX_READ_BYTES (256 * MIB)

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

typedef struct ElfChunk {
        uint64_t file_offset, size;
        Elf_Type type;
        Elf_Data *data;
} ElfChunk;

typedef union RawHeader {
        unsigned char e_ident[EI_NIDENT];
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
} RawHeader;

typedef struct ElfFile {
        Elf *elf;
        GElf_Ehdr header;
        RawHeader vetted_header;
        ElfLayout layout;
        ARRAY(GElf_Phdr) segments;
        uint64_t size_bytes;
        uint64_t max_read_bytes; /* of one table; less for a file that is mostly holes */
        bool damaged;            /* parts of it are left out */
        int fd;
        ARRAY(ElfChunk) chunks;
} ElfFile;

/* The descriptor stays the caller's. Returns -ENOEXEC if it is no ELF file, and -EBADMSG if it is one that
 * can't be read at all. */
int elf_file_open(int fd, ElfFile **ret);
void elf_file_free(ElfFile *file);
DEFINE_CLEANUP(ElfFile *, elf_file_free)

/* Frees all that was read of a large file, so that its tables are not all in memory at once. No section and
 * no data that it gave before is valid any more. After a failure the file is only good for freeing. */
int elf_file_release_data(ElfFile *file);

/* A section's content, valid until the file is freed or its data released; NULL if it is absent, damaged or
 * too large. */
Elf_Data *elf_file_section_data(Elf_Scn *section);

/* The same for what is loaded at an address, cut at its segment's end. Asking again gives the same bytes. */
Elf_Data *elf_file_data_at(ElfFile *file, uint64_t address, uint64_t size, Elf_Type type);

/* These give the first that fits, or NULL. */
Elf_Scn *elf_file_find_section(ElfFile *file, const char *name);
Elf_Scn *elf_file_find_section_of_type(ElfFile *file, uint32_t type);
const GElf_Phdr *elf_file_find_segment(const ElfFile *file, uint32_t type);

/* The content of a note; empty if there is none. */
Bytes elf_file_find_note(ElfFile *file, const char *owner, uint32_t type);

/* NULL gives an empty cursor. */
static inline Cursor elf_data_cursor(const Elf_Data *data, uint64_t origin) {
        return data ? cursor_make(data->d_buf, data->d_size, origin) : cursor_make(NULL, 0, origin);
}

static inline Cursor elf_file_cursor_at(ElfFile *file, uint64_t address, uint64_t size) {
        return elf_data_cursor(elf_file_data_at(file, address, size, ELF_T_BYTE), address);
}

/* The segment of code that holds a file offset, or NULL. */
const ElfSegment *elf_layout_segment(const ElfLayout *layout, uint64_t file_offset);

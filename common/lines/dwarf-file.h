/* The DWARF of one file: its sections, and where its units start. */
#pragma once

#include "common/lines/debug-section.h"

typedef enum DwarfSection {
        DEBUG_INFO,
        DEBUG_ABBREV,
        DEBUG_STR,
        DEBUG_LINE_STR,
        DEBUG_STR_OFFSETS,
        DEBUG_ADDR,
        DEBUG_RANGES,
        DEBUG_RNGLISTS,
        DEBUG_LIBDW_COUNT, /* libdw is given those above */
        DEBUG_LINE = DEBUG_LIBDW_COUNT,
        DEBUG_ARANGES,
        DEBUG_CU_INDEX,
        DEBUG_SECTION_COUNT,
} DwarfSection;

/* Without their dots. */
extern const char *const dwarf_section_names[DEBUG_SECTION_COUNT];

typedef struct DwarfFile DwarfFile;

struct DwarfFile {
        ElfFile *elf;
        DebugSection sections[DEBUG_SECTION_COUNT];
        ARRAY(uint64_t) unit_ends; /* as far as they have been asked for */
        DwarfFile *common;         /* dwz's file, or NULL; owned */
};

/* `is_split` is for a .dwo or a .dwp. Returns -ENODATA if it is no ELF file with DWARF. */
int dwarf_file_open(int fd, bool is_split, uint64_t *room_bytes, DwarfFile **ret);
void dwarf_file_free(DwarfFile *file);
DEFINE_CLEANUP(DwarfFile *, dwarf_file_free)

/* The unit that holds an offset in .debug_info. */
int dwarf_file_find_unit(DwarfFile *file, uint64_t offset, uint64_t *ret_start, uint64_t *ret_end);

/* Not for .debug_info and .debug_line, which are read by the unit. */
static inline Cursor dwarf_file_cursor(const DwarfFile *file, DwarfSection section) {
        return cursor_make(file->sections[section].data, file->sections[section].size, 0);
}

void dwarf_file_forget_pages(const DwarfFile *file);

/* Damage only leaves something out; other errors end the lookup. */
static inline int ignore_damage(int r) {
        return r == -EBADMSG || r == -ENODATA ? 0 : r;
}

#include "common/lines/dwarf-file.h"

#include <stdio.h>

/* The largest programs have some tens of thousands. */
#define MAX_UNITS 1000000
/* The kernel maps 64 KiB or more around each byte that is touched. */
#define UNITS_BETWEEN_FORGETTING 32

const char *const dwarf_section_names[DEBUG_SECTION_COUNT] = {
        [DEBUG_INFO] = "debug_info",
        [DEBUG_ABBREV] = "debug_abbrev",
        [DEBUG_STR] = "debug_str",
        [DEBUG_LINE_STR] = "debug_line_str",
        [DEBUG_STR_OFFSETS] = "debug_str_offsets",
        [DEBUG_ADDR] = "debug_addr",
        [DEBUG_RANGES] = "debug_ranges",
        [DEBUG_RNGLISTS] = "debug_rnglists",
        [DEBUG_LINE] = "debug_line",
        [DEBUG_ARANGES] = "debug_aranges",
        [DEBUG_CU_INDEX] = "debug_cu_index",
};

int dwarf_file_open(int fd, bool is_split, uint64_t *room_bytes, DwarfFile **ret) {
        _cleanup_(dwarf_file_freep) DwarfFile *file = calloc(1, sizeof *file);
        if (!file)
                return -ENOMEM;
        int r = elf_file_open(fd, &file->elf);
        if (r < 0)
                return r == -ENOMEM ? r : -ENODATA;

        for (DwarfSection i = 0; i < DEBUG_SECTION_COUNT; i++) {
                char name[32];
                (void) snprintf(name, sizeof name, "%s%s", dwarf_section_names[i],
                                is_split && i != DEBUG_CU_INDEX ? ".dwo" : "");
                r = debug_section_init(&file->sections[i], file->elf, name, room_bytes);
                if (r >= 0 && i != DEBUG_INFO && i != DEBUG_LINE)
                        r = ignore_damage(debug_section_load(&file->sections[i]));
                if (r < 0)
                        return r;
        }
        /* dwz's file may have nothing but strings. */
        if (file->sections[DEBUG_INFO].size == 0 && file->sections[DEBUG_STR].size == 0)
                return -ENODATA;
        *ret = TAKE_PTR(file);
        return 0;
}

void dwarf_file_free(DwarfFile *file) {
        while (file) {
                FOREACH_ARRAY(section, file->sections, DEBUG_SECTION_COUNT)
                        debug_section_deinit(section);
                ARRAY_DEINIT(&file->unit_ends);
                elf_file_free(file->elf);
                free(TAKE_GENERIC(file, file->common));
        }
}

int dwarf_file_find_unit(DwarfFile *file, uint64_t offset, uint64_t *ret_start, uint64_t *ret_end) {
        uint64_t end = file->unit_ends.count > 0 ? file->unit_ends.items[file->unit_ends.count - 1] : 0;

        while (end <= offset) {
                if (file->unit_ends.count == MAX_UNITS)
                        return -EBADMSG;
                int r = debug_section_unit_end(&file->sections[DEBUG_INFO], end, &end);
                if (r < 0)
                        return r;
                if (ARRAY_APPEND(&file->unit_ends, end) < 0)
                        return -ENOMEM;
                if (file->unit_ends.count % UNITS_BETWEEN_FORGETTING == 0)
                        dwarf_file_forget_pages(file);
        }

        size_t before = ARRAY_COUNT_AT_OR_BELOW(&file->unit_ends, offset);
        *ret_start = before > 0 ? file->unit_ends.items[before - 1] : 0;
        *ret_end = file->unit_ends.items[before];
        return 0;
}

void dwarf_file_forget_pages(const DwarfFile *file) {
        for (; file; file = file->common)
                FOREACH_ARRAY(section, file->sections, DEBUG_SECTION_COUNT)
                        debug_section_forget_pages(section);
}

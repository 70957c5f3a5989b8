#include "common/lines/dwarf-unit.h"

#include <stdio.h>

/* After the length: a version, two sizes and a count. */
#define RANGE_LISTS_HEADER_BYTES 8

static bool add_section(Elf *elf, size_t name, uint32_t type, Bytes content) {
        Elf_Scn *section = elf_newscn(elf);
        Elf_Data *data = elf_newdata(section);
        GElf_Shdr header = { .sh_name = (uint32_t) name, .sh_type = type, .sh_size = content.size };
        if (!data || !gelf_update_shdr(section, &header))
                return false;

        data->d_buf = (void *) content.data;
        data->d_size = content.size;
        return true;
}

/* The Elf is only put together, and never written. */
static int view_init(DwarfView *view, const ElfFile *file, const Bytes sections[DEBUG_LIBDW_COUNT]) {
        char names[DEBUG_LIBDW_COUNT * 32] = "";
        size_t names_bytes = 1;
        GElf_Ehdr header = file->header;

        view->elf = elf_begin(file->fd, ELF_C_WRITE, NULL);
        if (!view->elf || !gelf_newehdr(view->elf, ELFCLASS64))
                return -ENOMEM;

        header.e_shstrndx = 1;
        for (DwarfSection i = 0; i < DEBUG_LIBDW_COUNT; i++) {
                if (sections[i].size == 0)
                        continue;
                if (!add_section(view->elf, names_bytes, SHT_PROGBITS, sections[i]))
                        return -ENOMEM;
                names_bytes += (size_t) sprintf(names + names_bytes, ".%s", dwarf_section_names[i]) + 1;
                header.e_shstrndx++;
        }
        if (!add_section(view->elf, 0, SHT_STRTAB, (Bytes){ (const uint8_t *) names, names_bytes }) ||
            !gelf_update_ehdr(view->elf, &header))
                return -ENOMEM;

        /* This is the only call that reads the names. */
        view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
        return view->dwarf ? 0 : -EBADMSG;
}

static void view_deinit(DwarfView *view) {
        (void) dwarf_end(view->dwarf);
        (void) elf_end(view->elf);
}

static Bytes whole(const DwarfFile *file, DwarfSection section) {
        Cursor cursor = dwarf_file_cursor(file, section);
        return cursor_bytes(&cursor, cursor.size);
}

static int link_common_strings(DwarfUnit *unit) {
        /* libdw refuses a file without units. It never looks into this one's. */
        const Bytes sections[DEBUG_LIBDW_COUNT] = {
                [DEBUG_INFO] = unit->sections[DEBUG_INFO], [DEBUG_STR] = whole(unit->file->common, DEBUG_STR)
        };
        int r = view_init(&unit->common_strings, unit->file->elf, sections);
        if (r >= 0)
                dwarf_setalt(unit->view.dwarf, unit->common_strings.dwarf);
        return r;
}

int dwarf_unit_open(DwarfFile *file, uint64_t offset, const Bytes *parts, DwarfUnit **ret) {
        _cleanup_(dwarf_unit_freep) DwarfUnit *unit = malloc(sizeof *unit);
        if (!unit)
                return -ENOMEM;
        *unit = (DwarfUnit){ .file = file, .offset = offset, .is_split = parts };

        for (DwarfSection i = DEBUG_INFO + 1; i < DEBUG_LIBDW_COUNT; i++)
                unit->sections[i] = parts && parts[i].data ? parts[i] : whole(file, i);
        int r = debug_section_unit(&file->sections[DEBUG_INFO], offset, &unit->copy,
                                   &unit->sections[DEBUG_INFO]);
        if (r >= 0)
                r = view_init(&unit->view, file->elf, unit->sections);
        if (r >= 0 && file->common)
                r = link_common_strings(unit);
        if (r < 0)
                return r;

        /* Asked for a skeleton's other half, these would open its file. */
        Dwarf_CU *handle;
        if (dwarf_get_units(unit->view.dwarf, NULL, &handle, NULL, NULL, NULL, NULL) != 0 ||
            dwarf_cu_info(handle, &unit->version, &unit->type, &unit->root, NULL, &unit->split_id, NULL,
                          &unit->offset_bytes) != 0 ||
            !unit->root.addr)
                return -EBADMSG;

        uint64_t language = dwarf_entry_number(&unit->root, DW_AT_language);
        unit->is_c = language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11;
        *ret = TAKE_PTR(unit);
        return 0;
}

void dwarf_unit_free(DwarfUnit *unit) {
        if (!unit)
                return;
        view_deinit(&unit->view);
        view_deinit(&unit->common_strings);
        buffer_deinit(&unit->copy);
        ARRAY_DEINIT(&unit->scopes);
        free(unit);
}

uint64_t dwarf_entry_number(Dwarf_Die *entry, unsigned attribute) {
        Dwarf_Attribute found;
        Dwarf_Word value;
        return dwarf_formudata(dwarf_attr(entry, attribute, &found), &value) == 0 ? value : 0;
}

const char *dwarf_entry_text(Dwarf_Die *entry, unsigned attribute) {
        Dwarf_Attribute found;
        return dwarf_formstring(dwarf_attr(entry, attribute, &found));
}

Cursor dwarf_unit_value(const DwarfUnit *unit, const Dwarf_Attribute *attribute) {
        const Bytes info = unit->sections[DEBUG_INFO];
        Cursor value = cursor_make(info.data, info.size, unit->offset);
        cursor_seek(&value, (uint64_t) (attribute->valp - info.data));
        return value;
}

/* Where an entry's list of ranges lies in a split unit of DWARF 5, or 0. */
static uint64_t find_split_list(const DwarfUnit *unit, Dwarf_Attribute *ranges) {
        Cursor lists =
                cursor_make(unit->sections[DEBUG_RNGLISTS].data, unit->sections[DEBUG_RNGLISTS].size, 0);
        Dwarf_Word value;
        size_t offset_bytes;

        if (dwarf_formudata(ranges, &value) != 0)
                return 0;
        if (dwarf_whatform(ranges) != DW_FORM_rnglistx)
                return value;

        Cursor table = dwarf_cursor_unit(&lists, &offset_bytes);
        cursor_skip(&table, RANGE_LISTS_HEADER_BYTES);
        uint64_t base = cursor_offset(&table);
        cursor_skip(&table, value * offset_bytes);
        uint64_t offset = dwarf_cursor_word(&table, offset_bytes);
        return table.failed ? 0 : base + offset;
}

bool dwarf_unit_next_range(const DwarfUnit *unit, Dwarf_Die *entry, DwarfRange *range) {
        Dwarf_Attribute ranges;

        /* libdw does not know the skeleton, whose address is the base of the lists. It takes a base only in
         * the middle of a list, so a list is entered as if there. */
        bool needs_base =
                range->next == 0 && unit->base_address != 0 && dwarf_attr(entry, DW_AT_ranges, &ranges);
        if (needs_base && unit->version >= 5) {
                uint64_t list = find_split_list(unit, &ranges);
                if (list <= 1 || list >= unit->sections[DEBUG_RNGLISTS].size)
                        return false;
                *range = (DwarfRange){ .base = unit->base_address, .next = (ptrdiff_t) list };
        }

        range->next = dwarf_ranges(entry, range->next, &range->base, &range->start, &range->end);
        /* An older list may lie at offset 0, but all of its entries count from the base. */
        if (needs_base && unit->version < 5 && range->base == 0) {
                range->base = unit->base_address;
                range->start += range->base;
                range->end += range->base;
        }
        return range->next > 0;
}

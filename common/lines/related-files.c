#include "common/lines/related-files.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/elf/debug-file.h"

/* Columns of a package's index. The last is another one before DWARF 5. */
enum {
        COLUMN_INFO = 1,
        COLUMN_ABBREV = 3,
        COLUMN_STR_OFFSETS = 6,
        COLUMN_RNGLISTS = 8,
        MAX_COLUMNS = 8,
};

/* A .dwo has one unit of code, after any of types. */
#define MAX_OBJECT_UNITS 4096

void related_files_deinit(RelatedFiles *related) {
        dwarf_file_free(related->package);
        dwarf_file_free(related->object);
}

/* With a build id it is a common file, else a split one. */
static _printf_(4, 5) int open_file(RelatedFiles *related, const char *build_id, DwarfFile **ret,
                                    const char *format, ...) {
        const SourceFiles *files = related->files;
        char path[PATH_MAX];
        va_list arguments;

        va_start(arguments, format);
        int length = vsnprintf(path, sizeof path, format, arguments);
        va_end(arguments);
        if (length < 0 || (size_t) length >= sizeof path || !files->open)
                return -ENODATA;

        _cleanup_close_ int fd = files->open(files->userdata, path, build_id);
        _cleanup_(dwarf_file_freep) DwarfFile *file = NULL;
        int r = fd < 0 ? -ENODATA : dwarf_file_open(fd, !build_id, related->room_bytes, &file);
        if (r < 0)
                return r;
        if (build_id && !streq(file->elf->layout.build_id, build_id))
                return -ENODATA;
        *ret = TAKE_PTR(file);
        return 0;
}

static int report_miss(const RelatedFiles *related, const char *path, int r) {
        if (r == -ENODATA && related->files->miss)
                related->files->miss(related->files->userdata, path);
        return r;
}

static int folder_bytes(const char *path) {
        return (int) (path_basename(path) - path);
}

int related_files_open_common(RelatedFiles *related, DwarfFile *file, const char *path) {
        Cursor link = elf_data_cursor(
                elf_file_section_data(elf_file_find_section(file->elf, ".gnu_debugaltlink")), 0);
        const char *name = cursor_string(&link);
        Bytes bytes = cursor_bytes(&link, cursor_remaining(&link));
        char id[2 * ELF_MAX_BUILD_ID_BYTES + 1];

        if (bytes.size < 2 || bytes.size > ELF_MAX_BUILD_ID_BYTES)
                return 0;
        for (size_t i = 0; i < bytes.size; i++)
                (void) snprintf(id + 2 * i, 3, "%02x", bytes.data[i]);

        int r = -ENODATA;
        if (name[0] == '/')
                r = open_file(related, id, &file->common, "%s", name);
        else if (path)
                r = open_file(related, id, &file->common, "%.*s%s", folder_bytes(path), path, name);
        if (r == -ENODATA)
                r = open_file(related, id, &file->common, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id,
                              id + 2);
        return ignore_damage(report_miss(related, name, r));
}

static Bytes part_of(const DwarfFile *file, DwarfSection section, uint64_t offset, uint64_t max_bytes) {
        Cursor cursor = dwarf_file_cursor(file, section);
        cursor_seek(&cursor, offset);
        return cursor_bytes(&cursor, MIN(max_bytes, cursor_remaining(&cursor)));
}

static int open_half(DwarfFile *file, uint64_t offset, DwarfUnit *skeleton, Bytes *parts, DwarfUnit **ret) {
        _cleanup_(dwarf_unit_freep) DwarfUnit *unit = NULL;
        Dwarf_Die *root = &skeleton->root;
        Dwarf_Addr base;

        /* What the linker has to fill in stays with the skeleton. */
        parts[DEBUG_ADDR] = part_of(skeleton->file, DEBUG_ADDR,
                                    dwarf_entry_number(root, DW_AT_addr_base)
                                            ?: dwarf_entry_number(root, DW_AT_GNU_addr_base),
                                    UINT64_MAX);
        if (skeleton->version < 5)
                parts[DEBUG_RANGES] = part_of(skeleton->file, DEBUG_RANGES,
                                              dwarf_entry_number(root, DW_AT_GNU_ranges_base), UINT64_MAX);

        int r = dwarf_unit_open(file, offset, parts, &unit);
        if (r < 0)
                return ignore_damage(r) ?: -ENODATA;
        if (unit->type != DW_UT_split_compile || unit->split_id != skeleton->split_id)
                return -ENODATA;
        unit->base_address = dwarf_lowpc(root, &base) == 0 ? base : 0;
        *ret = TAKE_PTR(unit);
        return 0;
}

static uint32_t cell(Cursor table, uint64_t index) {
        cursor_skip(&table, index * sizeof(uint32_t));
        return cursor_u32(&table);
}

static int open_in_package(DwarfFile *package, DwarfUnit *skeleton, DwarfUnit **ret) {
        Cursor index = dwarf_file_cursor(package, DEBUG_CU_INDEX);
        uint32_t version = cursor_u32(&index);
        uint64_t columns = cursor_u32(&index), rows = cursor_u32(&index), slots = cursor_u32(&index);
        if (columns > MAX_COLUMNS)
                return -ENODATA;

        Cursor ids = cursor_split(&index, slots * sizeof(uint64_t));
        const Cursor row_numbers = cursor_split(&index, slots * sizeof(uint32_t));
        const Cursor offsets = cursor_split(&index, (rows + 1) * columns * sizeof(uint32_t));
        uint64_t row = 0, info = UINT64_MAX;
        for (uint64_t slot = 0; row == 0 && cursor_remaining(&ids) > 0; slot++)
                if (cursor_u64(&ids) == skeleton->split_id)
                        row = cell(row_numbers, slot);
        if (row == 0 || row > rows)
                return -ENODATA;

        /* The offsets have a row of headings, and the sizes after them have none. */
        Bytes parts[DEBUG_LIBDW_COUNT] = { 0 };
        for (uint64_t i = 0; i < columns; i++) {
                uint32_t column = cell(offsets, i), offset = cell(offsets, row * columns + i);
                uint32_t size = cell(index, (row - 1) * columns + i);
                if (column == COLUMN_INFO)
                        info = offset;
                else if (column == COLUMN_ABBREV)
                        parts[DEBUG_ABBREV] = part_of(package, DEBUG_ABBREV, offset, size);
                else if (column == COLUMN_STR_OFFSETS)
                        parts[DEBUG_STR_OFFSETS] = part_of(package, DEBUG_STR_OFFSETS, offset, size);
                else if (column == COLUMN_RNGLISTS && version >= 5)
                        parts[DEBUG_RNGLISTS] = part_of(package, DEBUG_RNGLISTS, offset, size);
        }
        return open_half(package, info, skeleton, parts, ret);
}

static int open_in_object(DwarfFile *object, DwarfUnit *skeleton, DwarfUnit **ret) {
        int r = -ENODATA;

        for (uint64_t i = 0, start, end = 0; r == -ENODATA && i < MAX_OBJECT_UNITS; i++) {
                r = dwarf_file_find_unit(object, end, &start, &end);
                if (r < 0)
                        return ignore_damage(r) ?: -ENODATA;
                r = open_half(object, start, skeleton, (Bytes[DEBUG_LIBDW_COUNT]){ 0 }, ret);
        }
        return r;
}

static int try_object(RelatedFiles *related, DwarfUnit *skeleton, int folder_length, const char *folder,
                      const char *name, DwarfUnit **ret) {
        const char *slash = folder_length > 0 && folder[folder_length - 1] != '/' ? "/" : "";

        dwarf_file_free(TAKE_PTR(related->object));
        return open_file(related, NULL, &related->object, "%.*s%s%s", folder_length, folder, slash, name)
                       ?: open_in_object(related->object, skeleton, ret);
}

int related_files_open_split(RelatedFiles *related, DwarfUnit *skeleton, DwarfUnit **ret) {
        const char *const paths[] = { related->files->path, related->files->debug_path };
        int r = -ENODATA;

        if (!TAKE_GENERIC(related->sought_package, true))
                FOREACH_ARRAY(path, paths, ELEMENTSOF(paths))
                        if (*path && r == -ENODATA)
                                r = open_file(related, NULL, &related->package, "%s.dwp", *path);
        if (related->package) {
                dwarf_file_forget_pages(related->package);
                r = open_in_package(related->package, skeleton, ret);
        }

        const char *name = dwarf_entry_text(&skeleton->root, DW_AT_dwo_name)
                                   ?: dwarf_entry_text(&skeleton->root, DW_AT_GNU_dwo_name);
        if (r != -ENODATA || !name)
                return r;

        const char *folder = name[0] == '/' ? "" : dwarf_entry_text(&skeleton->root, DW_AT_comp_dir) ?: "";
        r = try_object(related, skeleton, (int) strnlen(folder, PATH_MAX), folder, name, ret);
        FOREACH_ARRAY(path, paths, ELEMENTSOF(paths))
                if (*path && r == -ENODATA)
                        r = try_object(related, skeleton, folder_bytes(*path), *path, path_basename(name),
                                       ret);
        return report_miss(related, name, r);
}

#include "daemon/runtimes/dotnet/ready-to-run.h"

#include "daemon/runtimes/dotnet/bounds.h"
#include "daemon/runtimes/dotnet/metadata.h"
#include "daemon/runtimes/dotnet/pe-image.h"

#define MAX_STUBS 8192
#define MAX_STRING_BYTES 512
/* The core library has about 40,000 methods. */
#define MAX_MAPPED_METHODS 262144
#define MAX_MAPS_ENTRIES (4 * MIB)

#define NATIVE_ARRAY_BLOCK 16
#define METHOD_PINVOKE 0x2000

/* The metadata's tables, by their numbers in ECMA-335. */
enum {
        MODULE = 0,
        TYPE_REF = 1,
        TYPE_DEF = 2,
        FIELD = 4,
        METHOD_DEF = 6,
        PARAM = 8,
        MODULE_REF = 26,
        TYPE_SPEC = 27,
        ASSEMBLY_REF = 35,
};

typedef struct Image {
        PeImage pe;
        Cursor functions, entry_points, strings;
        MetadataTables tables;
} Image;

static void image_deinit(Image *image) {
        pe_image_deinit(&image->pe);
}

static const char *string_at(const Image *image, uint32_t offset) {
        Cursor strings = image->strings;
        cursor_seek(&strings, offset);
        strings = cursor_split(&strings, MIN(cursor_remaining(&strings), (size_t) MAX_STRING_BYTES));
        return cursor_string(&strings);
}

/* The low ones of the first byte count the bytes that follow. */
static uint32_t read_native_unsigned(Cursor *cursor) {
        uint32_t value = cursor_u8(cursor);
        unsigned following = (unsigned) __builtin_ctz(~value);
        if (following >= 4)
                return cursor_u32(cursor);

        for (unsigned i = 1; i <= following; i++)
                value |= (uint32_t) cursor_u8(cursor) << (8 * i);
        return value >> (following + 1);
}

/* A sparse array: a binary tree for each block of elements. Leaves the cursor at the element. */
static bool seek_element(Cursor *array, uint32_t index) {
        uint32_t header = read_native_unsigned(array);
        size_t base = array->position, offset_bytes = (size_t) 1 << (header & 3);
        if (index >= header >> 2)
                return false;

        cursor_skip(array, index / NATIVE_ARRAY_BLOCK * offset_bytes);
        cursor_seek(array, base + (offset_bytes == 1 ? cursor_u8(array)
                                                     : metadata_read_index(array, (unsigned) offset_bytes)));
        for (unsigned bit = NATIVE_ARRAY_BLOCK / 2; bit > 0; bit /= 2) {
                size_t node_position = array->position;
                uint32_t node = read_native_unsigned(array);
                if (index & bit && node & 2)
                        cursor_seek(array, node_position + (node >> 2));
                else if (index & bit || !(node & 1))
                        return (node & 3) == 0 && node >> 2 == index % NATIVE_ARRAY_BLOCK && !array->failed;
        }
        return !array->failed;
}

/* The method's code, by its address in the image. */
static bool find_code(const Image *image, uint32_t method_index, Code *ret, uint32_t *ret_function) {
        Cursor entry = image->entry_points;
        if (!seek_element(&entry, method_index))
                return false;

        uint32_t id = read_native_unsigned(&entry);
        *ret_function = id >> (id & 1 ? 2 : 1); /* the low bits tell of fixups */
        RuntimeFunction function = pe_image_function(image->functions, *ret_function);
        *ret = (Code){ .start = function.start, .size = function.end - function.start, .undated = true };
        return !entry.failed && function.end > function.start;
}

typedef struct Type {
        uint32_t name, space, first_method;
} Type;

static unsigned extends_bytes(const uint32_t *rows) {
        return metadata_index_bytes(MAX(rows[TYPE_DEF], MAX(rows[TYPE_REF], rows[TYPE_SPEC])), 2);
}

static Type read_type(const Image *image, Cursor *types) {
        Type type;

        (void) cursor_u32(types); /* flags */
        type.name = metadata_read_index(types, image->tables.string_bytes);
        type.space = metadata_read_index(types, image->tables.string_bytes);
        cursor_skip(types,
                    extends_bytes(image->tables.rows) + metadata_index_bytes(image->tables.rows[FIELD], 0));
        type.first_method =
                metadata_read_index(types, metadata_index_bytes(image->tables.rows[METHOD_DEF], 0));
        return type;
}

/* The tables lie one after the other, so each one before the methods must be measured. */
static void split_tables(Image *image, Cursor *ret_types, Cursor *ret_methods) {
        const uint32_t *rows = image->tables.rows;
        uint64_t string = image->tables.string_bytes;
        uint32_t scopes = MAX(MAX(rows[MODULE], rows[MODULE_REF]), MAX(rows[ASSEMBLY_REF], rows[TYPE_REF]));

        cursor_skip(&image->tables.rest,
                    rows[MODULE] * (2 + string + (uint64_t) 3 * image->tables.guid_bytes));
        cursor_skip(&image->tables.rest, rows[TYPE_REF] * (metadata_index_bytes(scopes, 2) + 2 * string));
        *ret_types = cursor_split(&image->tables.rest,
                                  rows[TYPE_DEF] * (4 + 2 * string + extends_bytes(rows) +
                                                    metadata_index_bytes(rows[FIELD], 0) +
                                                    metadata_index_bytes(rows[METHOD_DEF], 0)));
        cursor_skip(&image->tables.rest, rows[FIELD] * (2 + string + image->tables.blob_bytes));
        *ret_methods =
                cursor_split(&image->tables.rest, rows[METHOD_DEF] * (8 + string + image->tables.blob_bytes +
                                                                      metadata_index_bytes(rows[PARAM], 0)));
}

static void pack_stubs(Image *image, const LiveMapping *mapping, Buffer *batch) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };
        Cursor types, methods;
        split_tables(image, &types, &methods);
        Type type = { 0 }, next_type = read_type(image, &types);

        for (uint32_t index = 0, count = 0; cursor_remaining(&methods) > 0 && count < MAX_STUBS; index++) {
                for (; !types.failed && next_type.first_method <= index + 1;
                     next_type = read_type(image, &types))
                        type = next_type;
                cursor_skip(&methods, sizeof(uint32_t) + sizeof(uint16_t));
                uint16_t flags = cursor_u16(&methods);
                uint32_t method = metadata_read_index(&methods, image->tables.string_bytes);
                cursor_skip(&methods,
                            image->tables.blob_bytes + metadata_index_bytes(image->tables.rows[PARAM], 0));

                Code code;
                uint32_t function;
                if (!(flags & METHOD_PINVOKE) || !find_code(image, index, &code, &function))
                        continue;
                uint64_t offset =
                        pe_image_file_offset(&image->pe, (uint32_t) code.start) - mapping->file_offset;
                if (offset >= mapping->end - mapping->start ||
                    code.size > mapping->end - mapping->start - offset)
                        continue;

                const char *space = string_at(image, type.space);
                code.start = mapping->start + offset;
                buffer_clear(&name);
                buffer_printf(&name, "%s%s%s::%s(...)", space, *space ? "." : "", string_at(image, type.name),
                              string_at(image, method));
                if (!name.failed)
                        code_pack(batch, &code, (Bytes){ name.data, name.size });
                count++;
        }
}

int ready_to_run_read_stubs(int fd, const LiveMapping *mapping, Buffer *batch) {
        _cleanup_(image_deinit) Image image = { 0 };

        pe_image_open(&image.pe, fd, 0);
        image.functions = pe_image_read_native_section(&image.pe, NATIVE_FUNCTIONS);
        image.entry_points = pe_image_read_native_section(&image.pe, NATIVE_ENTRY_POINTS);
        if (image.functions.size == 0 || image.entry_points.size == 0)
                return -ENOEXEC;

        Cursor metadata = pe_image_read_metadata(&image.pe);
        image.strings = metadata_find_stream(metadata, "#Strings");
        image.tables = metadata_find_tables(metadata);
        if (image.strings.size == 0 || image.tables.rest.failed)
                return -ENOEXEC;

        pack_stubs(&image, mapping, batch);
        return buffer_status(batch);
}

void precompiled_maps_deinit(PrecompiledMaps *maps) {
        ARRAY_DEINIT(&maps->methods);
        buffer_deinit(&maps->entries);
}

size_t precompiled_maps_size_bytes(const PrecompiledMaps *maps) {
        return maps->methods.capacity * sizeof *maps->methods.items + maps->entries.capacity;
}

bool precompiled_maps_find(const PrecompiledMaps *maps, uint64_t file_offset, uint32_t *ret_row,
                           Cursor *ret_map) {
        size_t count = ARRAY_COUNT_AT_OR_BELOW(&maps->methods, file_offset);
        const PrecompiledMap *map = count > 0 ? &maps->methods.items[count - 1] : NULL;

        /* The compiler may give equal methods one piece of code, which then has no one line. */
        if (!map || map->file_offset != file_offset || (count > 1 && map[-1].file_offset == file_offset))
                return false;
        *ret_row = map->row;
        *ret_map = cursor_make(maps->entries.data + map->position, map->size, 0);
        return true;
}

/* Equal information is there once, and the others say how far back. */
static Cursor find_debug_info(Cursor section, uint32_t function) {
        if (!seek_element(&section, function))
                cursor_fail(&section);

        size_t position = section.position;
        uint32_t distance = read_native_unsigned(&section);
        if (distance != 0)
                cursor_seek(&section, position - distance);
        return section;
}

static int compare_maps(const void *a, const void *b) {
        return CMP(((const PrecompiledMap *) a)->file_offset, ((const PrecompiledMap *) b)->file_offset);
}

int ready_to_run_read_maps(int fd, PrecompiledMaps *ret) {
        _cleanup_(image_deinit) Image image = { 0 };
        _cleanup_(precompiled_maps_deinit) PrecompiledMaps maps = { 0 };

        pe_image_open(&image.pe, fd, 0);
        unsigned version = pe_image_native_version(&image.pe);
        if (version == 0 || version > BOUNDS_NEWEST_VERSION)
                return -ENOEXEC;
        image.functions = pe_image_read_native_section(&image.pe, NATIVE_FUNCTIONS);
        image.entry_points = pe_image_read_native_section(&image.pe, NATIVE_ENTRY_POINTS);

        Cursor section = pe_image_read_native_section(&image.pe, NATIVE_DEBUG_INFO),
               header = image.entry_points;
        uint32_t count = read_native_unsigned(&header) >> 2, function;
        size_t allowance = MAX_MAPS_ENTRIES;
        for (uint32_t index = 0; index < MIN(count, MAX_MAPPED_METHODS); index++) {
                PrecompiledMap map = { .row = index + 1, .position = (uint32_t) maps.entries.size };
                Code code;
                if (!find_code(&image, index, &code, &function) ||
                    !bounds_unpack(find_debug_info(section, function), version, &allowance, &maps.entries))
                        maps.entries.size = map.position;
                map.size = (uint32_t) maps.entries.size - map.position;
                if (map.size == 0)
                        continue;
                map.file_offset = pe_image_file_offset(&image.pe, (uint32_t) code.start);
                if (ARRAY_APPEND(&maps.methods, map) < 0 || maps.entries.failed)
                        return -ENOMEM;
        }
        ARRAY_SORT(&maps.methods, compare_maps);
        ARRAY_SHRINK(&maps.methods);
        array_shrink(&maps.entries.data, &maps.entries.capacity, maps.entries.size, 1);
        *ret = TAKE_STRUCT(maps);
        return 0;
}

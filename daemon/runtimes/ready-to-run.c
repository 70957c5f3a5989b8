#include "daemon/runtimes/ready-to-run.h"

#include <inttypes.h>

#include "common/base/text.h"

/* The core library's metadata, the biggest part there is, has about 4 MiB. */
#define MAX_PART_BYTES (16 * MIB)
#define MAX_HEADER_BYTES 4096
#define MAX_SECTIONS 16
#define MAX_STUBS 8192
#define MAX_STRING_BYTES 512

#define PE_HEADER_POINTER 0x3c
#define PE_SIGNATURE 0x4550
#define PE_DEBUG_DIRECTORY 160 /* in the optional header of a 64-bit image */
#define PE_CLI_DIRECTORY 224
#define PE_SECTION_BYTES 40
#define PE_SECTION_FLAGS 36
#define PE_SECTION_EXECUTABLE 0x20000000
#define DEBUG_ENTRY_BYTES 28
#define MAX_DEBUG_ENTRIES 16
#define DEBUG_CODE_VIEW 2
#define DEBUG_PERF_MAP 21
#define DEBUG_SIGNATURE_BYTES 16
#define CLI_HEADER_BYTES 72
#define CLI_METADATA 8
#define CLI_NATIVE_HEADER 64
#define NATIVE_SIGNATURE 0x525452
#define NATIVE_FUNCTIONS 102
#define NATIVE_ENTRY_POINTS 103
#define NATIVE_ARRAY_BLOCK 16
#define METADATA_SIGNATURE 0x424a5342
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
        TABLE_COUNT = 64,
};

typedef struct Section {
        uint32_t address, size, file_offset;
} Section;

typedef struct Image {
        int fd;
        Section sections[MAX_SECTIONS];
        const Section *text;    /* or NULL */
        Cursor debug_directory; /* its address and size */
        ARRAY(void *) parts;
        Cursor functions, entry_points, strings, tables;
        uint32_t rows[TABLE_COUNT];
        unsigned string_bytes, guid_bytes, blob_bytes; /* of an index into each heap */
} Image;

static void image_deinit(Image *image) {
        ARRAY_FOREACH(part, &image->parts)
                free(*part);
        ARRAY_DEINIT(&image->parts);
}

/* Empty on failure. */
static Cursor read_at(Image *image, uint64_t offset, size_t size) {
        _cleanup_free_ void *data = size > 0 && size <= MAX_PART_BYTES ? malloc(size) : NULL;
        ssize_t count = data ? pread(image->fd, data, size, (off_t) offset) : -1;
        if (count < 0 || ARRAY_APPEND(&image->parts, data) < 0)
                return cursor_make(NULL, 0, 0);
        return cursor_make(TAKE_PTR(data), (size_t) count, 0);
}

static uint64_t file_offset_of(const Image *image, uint32_t address) {
        FOREACH_ARRAY(section, image->sections, MAX_SECTIONS)
                if (address - section->address < section->size)
                        return (uint64_t) section->file_offset + (address - section->address);
        return INT64_MAX;
}

/* A directory is an address and a size. */
static Cursor read_directory(Image *image, Cursor *directory) {
        uint32_t address = cursor_u32(directory);
        return read_at(image, file_offset_of(image, address), cursor_u32(directory));
}

static Cursor read_cli_header(Image *image) {
        Cursor file = read_at(image, 0, MAX_HEADER_BYTES);
        cursor_seek(&file, PE_HEADER_POINTER);
        cursor_seek(&file, cursor_u32(&file));
        if (cursor_u32(&file) != PE_SIGNATURE)
                cursor_fail(&file);

        (void) cursor_u16(&file); /* the machine */
        uint16_t section_count = cursor_u16(&file);
        cursor_skip(&file, 3 * sizeof(uint32_t));
        uint16_t optional_size = cursor_u16(&file);
        (void) cursor_u16(&file);
        Cursor optional = cursor_split(&file, optional_size);

        FOREACH_ARRAY(section, image->sections, MIN(section_count, MAX_SECTIONS)) {
                Cursor row = cursor_split(&file, PE_SECTION_BYTES);
                cursor_skip(&row, 3 * sizeof(uint32_t)); /* its name, and its size in memory */
                cursor_copy(&row, section, sizeof *section);
                cursor_seek(&row, PE_SECTION_FLAGS);
                if (cursor_u32(&row) & PE_SECTION_EXECUTABLE && !image->text)
                        image->text = section;
        }
        cursor_seek(&optional, PE_DEBUG_DIRECTORY);
        image->debug_directory = cursor_split(&optional, 2 * sizeof(uint32_t));
        cursor_seek(&optional, PE_CLI_DIRECTORY);
        return read_at(image, file_offset_of(image, cursor_u32(&optional)), CLI_HEADER_BYTES);
}

static void read_native_header(Image *image, Cursor header) {
        if (cursor_u32(&header) != NATIVE_SIGNATURE)
                return;
        cursor_skip(&header, 2 * sizeof(uint32_t)); /* version, flags */

        for (uint32_t left = cursor_u32(&header); left > 0 && !header.failed; left--) {
                uint32_t kind = cursor_u32(&header);
                Cursor directory = cursor_split(&header, 2 * sizeof(uint32_t));
                Cursor *part = kind == NATIVE_FUNCTIONS      ? &image->functions
                               : kind == NATIVE_ENTRY_POINTS ? &image->entry_points
                                                             : NULL;
                if (part && !part->data)
                        *part = read_directory(image, &directory);
        }
}

static void read_metadata(Image *image, Cursor metadata) {
        Cursor root = metadata;
        if (cursor_u32(&root) != METADATA_SIGNATURE)
                return;
        cursor_skip(&root, 2 * sizeof(uint32_t));
        cursor_skip(&root, cursor_u32(&root)); /* the version's name */
        (void) cursor_u16(&root);

        for (uint16_t left = cursor_u16(&root); left > 0 && !root.failed; left--) {
                Cursor stream = metadata;
                cursor_seek(&stream, cursor_u32(&root));
                stream = cursor_split(&stream, cursor_u32(&root));
                const char *name = cursor_string(&root);
                cursor_skip(&root, -root.position % sizeof(uint32_t));
                if (streq(name, "#Strings"))
                        image->strings = stream;
                else if (streq(name, "#~"))
                        image->tables = stream;
        }
}

static void read_table_sizes(Image *image) {
        Cursor *tables = &image->tables;
        cursor_skip(tables, sizeof(uint32_t) + sizeof(uint16_t));
        uint16_t wide_heaps = cursor_u16(tables);
        uint64_t present = cursor_u64(tables);
        (void) cursor_u64(tables);

        image->string_bytes = wide_heaps & 1 ? 4 : 2;
        image->guid_bytes = wide_heaps & 2 ? 4 : 2;
        image->blob_bytes = wide_heaps & 4 ? 4 : 2;
        for (unsigned table = 0; table < TABLE_COUNT; table++)
                image->rows[table] = present >> table & 1 ? cursor_u32(tables) : 0;
}

/* Of an index into tables of at most that many rows, which spends some bits on saying which table. */
static unsigned index_bytes(uint32_t rows, unsigned tag_bits) {
        return rows < 1U << (16 - tag_bits) ? 2 : 4;
}

static uint32_t read_index(Cursor *row, unsigned size) {
        return size == 2 ? cursor_u16(row) : cursor_u32(row);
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
                                                     : read_index(array, (unsigned) offset_bytes)));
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
static bool find_code(const Image *image, uint32_t method_index, Code *ret) {
        Cursor entry = image->entry_points, function = image->functions;
        if (!seek_element(&entry, method_index))
                return false;

        uint32_t id = read_native_unsigned(&entry);
        uint64_t index = id >> (id & 1 ? 2 : 1); /* the low bits tell of fixups */
#if defined(__x86_64__)
        cursor_seek(&function, index * 3 * sizeof(uint32_t)); /* start, end, unwind data */
        uint32_t start = cursor_u32(&function);
#else
        cursor_seek(&function, index * 2 * sizeof(uint32_t)); /* start, unwind data; the next start ends it */
        uint32_t start = cursor_u32(&function);
        (void) cursor_u32(&function);
#endif
        *ret = (Code){ .start = start, .size = cursor_u32(&function) - start, .undated = true };
        return !entry.failed && !function.failed;
}

typedef struct Type {
        uint32_t name, space, first_method;
} Type;

static unsigned extends_bytes(const uint32_t *rows) {
        return index_bytes(MAX(rows[TYPE_DEF], MAX(rows[TYPE_REF], rows[TYPE_SPEC])), 2);
}

static Type read_type(const Image *image, Cursor *types) {
        Type type;

        (void) cursor_u32(types); /* flags */
        type.name = read_index(types, image->string_bytes);
        type.space = read_index(types, image->string_bytes);
        cursor_skip(types, extends_bytes(image->rows) + index_bytes(image->rows[FIELD], 0));
        type.first_method = read_index(types, index_bytes(image->rows[METHOD_DEF], 0));
        return type;
}

/* The tables lie one after the other, so each one before the methods must be measured. */
static void split_tables(Image *image, Cursor *ret_types, Cursor *ret_methods) {
        const uint32_t *rows = image->rows;
        uint64_t string = image->string_bytes;
        uint32_t scopes = MAX(MAX(rows[MODULE], rows[MODULE_REF]), MAX(rows[ASSEMBLY_REF], rows[TYPE_REF]));

        cursor_skip(&image->tables, rows[MODULE] * (2 + string + (uint64_t) 3 * image->guid_bytes));
        cursor_skip(&image->tables, rows[TYPE_REF] * (index_bytes(scopes, 2) + 2 * string));
        *ret_types = cursor_split(&image->tables, rows[TYPE_DEF] * (4 + 2 * string + extends_bytes(rows) +
                                                                    index_bytes(rows[FIELD], 0) +
                                                                    index_bytes(rows[METHOD_DEF], 0)));
        cursor_skip(&image->tables, rows[FIELD] * (2 + string + image->blob_bytes));
        *ret_methods = cursor_split(&image->tables, rows[METHOD_DEF] * (8 + string + image->blob_bytes +
                                                                        index_bytes(rows[PARAM], 0)));
}

static void pack_stubs(Image *image, const Mapping *mapping, Bytes assembly, Buffer *batch) {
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
                uint32_t method = read_index(&methods, image->string_bytes);
                cursor_skip(&methods, image->blob_bytes + index_bytes(image->rows[PARAM], 0));

                Code code;
                if (!(flags & METHOD_PINVOKE) || !find_code(image, index, &code))
                        continue;
                uint64_t offset = file_offset_of(image, (uint32_t) code.start) - mapping->file_offset;
                if (offset >= mapping->end - mapping->start ||
                    code.size > mapping->end - mapping->start - offset)
                        continue;

                const char *space = string_at(image, type.space);
                code.start = mapping->start + offset;
                buffer_clear(&name);
                buffer_printf(&name, "stub [%.*s] %s%s%s::%s(...)[PreJIT]", (int) assembly.size,
                              assembly.data, space, *space ? "." : "", string_at(image, type.name),
                              string_at(image, method));
                if (!name.failed)
                        code_pack(batch, &code, (Bytes){ name.data, name.size });
                count++;
        }
}

int ready_to_run_read_stubs(int fd, const Mapping *mapping, Bytes assembly, Buffer *batch) {
        _cleanup_(image_deinit) Image image = { .fd = fd };
        Cursor header = read_cli_header(&image);

        cursor_seek(&header, CLI_NATIVE_HEADER);
        read_native_header(&image, read_directory(&image, &header));
        if (!image.functions.data || !image.entry_points.data)
                return -ENOEXEC;
        cursor_seek(&header, CLI_METADATA);
        read_metadata(&image, read_directory(&image, &header));
        if (!image.strings.data || !image.tables.data)
                return -ENOEXEC;

        read_table_sizes(&image);
        pack_stubs(&image, mapping, assembly, batch);
        return buffer_status(batch);
}

/* A PDB and a map are told of alike. */
typedef struct DebugEntry {
        uint32_t date_time;
        Bytes signature;
        uint32_t number; /* a PDB's age, or a map's version */
        const char *path;
} DebugEntry;

static bool find_debug_entry(Image *image, Cursor entries, uint32_t wanted_type, DebugEntry *ret) {
        for (int count = 0; count < MAX_DEBUG_ENTRIES && cursor_remaining(&entries) > 0; count++) {
                Cursor row = cursor_split(&entries, DEBUG_ENTRY_BYTES);
                (void) cursor_u32(&row); /* flags */
                DebugEntry entry = { .date_time = cursor_u32(&row) };
                (void) cursor_u32(&row); /* version */
                uint32_t type = cursor_u32(&row), size = cursor_u32(&row), address = cursor_u32(&row);
                if (type != wanted_type)
                        continue;

                Cursor data = read_at(image, file_offset_of(image, address), MIN(size, MAX_STRING_BYTES));
                (void) cursor_u32(&data); /* "RSDS" or "R2RM" */
                entry.signature = cursor_bytes(&data, DEBUG_SIGNATURE_BYTES);
                entry.number = cursor_u32(&data);
                entry.path = cursor_string(&data);
                if (!data.failed)
                        *ret = entry;
                return !data.failed;
        }
        return false;
}

static void append_debug_entry(Buffer *json, const char *prefix, const char *number_key,
                               const DebugEntry *entry) {
        buffer_printf(json, ",\"%s\":%" PRIu32 ",\"%ssignature\":\"", number_key, entry->number, prefix);
        FOREACH_ARRAY(byte, entry->signature.data, entry->signature.size)
                buffer_printf(json, "%02x", *byte);
        buffer_printf(json, "\",\"%sname\":", prefix);
        text_append_json(json, bytes_of_text(path_basename(entry->path)));
}

char *ready_to_run_identify(int fd) {
        static const uint8_t no_signature[DEBUG_SIGNATURE_BYTES];
        _cleanup_(image_deinit) Image image = { .fd = fd };
        _cleanup_(buffer_deinit) Buffer json = { 0 };
        DebugEntry map, pdb = { .signature = { no_signature, sizeof no_signature }, .path = "" };

        (void) read_cli_header(&image);
        Cursor entries = read_directory(&image, &image.debug_directory);
        if (!image.text || !find_debug_entry(&image, entries, DEBUG_PERF_MAP, &map))
                return NULL;
        (void) find_debug_entry(&image, entries, DEBUG_CODE_VIEW, &pdb);

        buffer_printf(&json, "\"type\":\"PE\",\"text_offset\":%" PRId64 ",\"date_time\":%" PRId32,
                      (int64_t) image.text->address - image.text->file_offset, (int32_t) pdb.date_time);
        append_debug_entry(&json, "", "age", &pdb);
        append_debug_entry(&json, "perfmap_", "perfmap_version", &map);
        return buffer_text(&json) ? (char *) TAKE_PTR(json.data) : NULL;
}

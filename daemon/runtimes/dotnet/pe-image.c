#include "daemon/runtimes/dotnet/pe-image.h"

#include <inttypes.h>

#include "common/base/text.h"

/* The core library's metadata, the biggest part there is, has about 4 MiB. */
#define MAX_PART_BYTES (16 * MIB)
#define MAX_HEADER_BYTES 4096
#define MAX_STRING_BYTES 512

#define PE_HEADER_POINTER 0x3c
#define PE_SIGNATURE 0x4550
#define PE_DEBUG_DIRECTORY 160 /* in the optional header of a 64-bit image */
#define PE_CLI_DIRECTORY 224
/* An assembly of IL alone has the 32-bit header, whose directories come this much sooner. */
#define PE_32_BIT_MAGIC 0x10b
#define PE_32_BIT_LEAD 16
#define PE_SECTION_BYTES 40
#define PE_SECTION_FLAGS 36
#define PE_SECTION_EXECUTABLE 0x20000000
#define DEBUG_ENTRY_BYTES 28
#define MAX_DEBUG_ENTRIES 16
#define DEBUG_CODE_VIEW 2
#define DEBUG_EMBEDDED_PDB 17
#define DEBUG_PERF_MAP 21
#define DEBUG_SIGNATURE_BYTES 16
#define CLI_HEADER_BYTES 72
#define CLI_METADATA 8
#define CLI_NATIVE_HEADER 64
#define NATIVE_SIGNATURE 0x525452
#define MAX_NATIVE_HEADER_BYTES 4096

void pe_image_deinit(PeImage *image) {
        ARRAY_FOREACH(part, &image->parts)
                free(*part);
        ARRAY_DEINIT(&image->parts);
}

static Cursor read_at(PeImage *image, uint64_t offset, size_t size) {
        _cleanup_free_ void *data = size > 0 && size <= MAX_PART_BYTES ? malloc(size) : NULL;
        ssize_t count = data ? pread(image->fd, data, size, (off_t) offset) : -1;
        if (count < 0 || ARRAY_APPEND(&image->parts, data) < 0)
                return cursor_make(NULL, 0, 0);
        return cursor_make(TAKE_PTR(data), (size_t) count, 0);
}

uint64_t pe_image_file_offset(const PeImage *image, uint32_t address) {
        FOREACH_ARRAY(section, image->sections, PE_MAX_SECTIONS)
                if (address - section->address < section->size)
                        return image->start + section->file_offset + (address - section->address);
        return INT64_MAX;
}

Cursor pe_image_read(PeImage *image, uint32_t address, size_t size) {
        return read_at(image, pe_image_file_offset(image, address), size);
}

/* A directory is an address and a size. */
static Cursor read_directory(PeImage *image, Cursor directory) {
        uint32_t address = cursor_u32(&directory);
        return pe_image_read(image, address, cursor_u32(&directory));
}

void pe_image_open(PeImage *image, int fd, uint64_t start) {
        *image = (PeImage){ .fd = fd, .start = start };

        Cursor file = read_at(image, start, MAX_HEADER_BYTES);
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

        FOREACH_ARRAY(section, image->sections, MIN(section_count, PE_MAX_SECTIONS)) {
                Cursor row = cursor_split(&file, PE_SECTION_BYTES);
                cursor_skip(&row, 3 * sizeof(uint32_t)); /* its name, and its size in memory */
                cursor_copy(&row, section, sizeof *section);
                cursor_seek(&row, PE_SECTION_FLAGS);
                if (cursor_u32(&row) & PE_SECTION_EXECUTABLE && !image->text)
                        image->text = section;
        }
        uint64_t lead = cursor_u16(&optional) == PE_32_BIT_MAGIC ? PE_32_BIT_LEAD : 0;
        cursor_seek(&optional, PE_DEBUG_DIRECTORY - lead);
        image->debug_directory = cursor_split(&optional, 2 * sizeof(uint32_t));
        cursor_seek(&optional, PE_CLI_DIRECTORY - lead);
        image->cli_header = pe_image_read(image, cursor_u32(&optional), CLI_HEADER_BYTES);

        Cursor native = image->cli_header;
        cursor_seek(&native, CLI_NATIVE_HEADER);
        uint32_t address = cursor_u32(&native), size = cursor_u32(&native);
        image->native_header = pe_image_read(image, address, MIN(size, MAX_NATIVE_HEADER_BYTES));
}

Cursor pe_image_read_metadata(PeImage *image) {
        Cursor directory = image->cli_header;

        cursor_seek(&directory, CLI_METADATA);
        return read_directory(image, directory);
}

unsigned pe_image_native_version(const PeImage *image) {
        Cursor header = image->native_header;
        return cursor_u32(&header) == NATIVE_SIGNATURE ? cursor_u16(&header) : 0;
}

Cursor pe_image_read_native_section(PeImage *image, NativeSection wanted) {
        Cursor header = image->native_header;
        if (cursor_u32(&header) != NATIVE_SIGNATURE)
                cursor_fail(&header);
        cursor_skip(&header, 2 * sizeof(uint32_t)); /* version, flags */

        for (uint32_t left = cursor_u32(&header); left > 0 && !header.failed; left--) {
                uint32_t kind = cursor_u32(&header);
                Cursor directory = cursor_split(&header, 2 * sizeof(uint32_t));
                if (kind == wanted)
                        return read_directory(image, directory);
        }
        return cursor_make(NULL, 0, 0);
}

RuntimeFunction pe_image_function(Cursor functions, uint64_t index) {
        RuntimeFunction function;

#if defined(__x86_64__)
        cursor_seek(&functions, index * sizeof function);
        cursor_copy(&functions, &function, sizeof function);
#else
        cursor_seek(&functions, index * 2 * sizeof(uint32_t));
        function.start = cursor_u32(&functions);
        function.info = cursor_u32(&functions);
        function.end = cursor_u32(&functions); /* the next one's start */
#endif
        return functions.failed ? (RuntimeFunction){ 0 } : function;
}

static PeDebugData find_debug_data(Cursor entries, uint32_t wanted_type) {
        for (int count = 0; count < MAX_DEBUG_ENTRIES && cursor_remaining(&entries) > 0; count++) {
                Cursor row = cursor_split(&entries, DEBUG_ENTRY_BYTES);
                (void) cursor_u32(&row); /* flags */
                uint32_t date_time = cursor_u32(&row);
                (void) cursor_u32(&row); /* version */
                uint32_t type = cursor_u32(&row), size = cursor_u32(&row), address = cursor_u32(&row);
                if (type == wanted_type)
                        return (PeDebugData){ .date_time = date_time, .address = address, .size = size };
        }
        return (PeDebugData){ 0 };
}

PeDebugData pe_image_find_embedded_pdb(PeImage *image) {
        return find_debug_data(read_directory(image, image->debug_directory), DEBUG_EMBEDDED_PDB);
}

/* A PDB and a map are told of alike. */
typedef struct DebugEntry {
        uint32_t date_time;
        Bytes signature;
        uint32_t number; /* a PDB's age, or a map's version */
        const char *path;
} DebugEntry;

static bool find_debug_entry(PeImage *image, Cursor entries, uint32_t type, DebugEntry *ret) {
        PeDebugData place = find_debug_data(entries, type);
        Cursor data = pe_image_read(image, place.address, MIN(place.size, MAX_STRING_BYTES));
        DebugEntry entry = { .date_time = place.date_time };

        (void) cursor_u32(&data); /* "RSDS" or "R2RM" */
        entry.signature = cursor_bytes(&data, DEBUG_SIGNATURE_BYTES);
        entry.number = cursor_u32(&data);
        entry.path = cursor_string(&data);
        if (!data.failed)
                *ret = entry;
        return !data.failed;
}

bool pe_image_find_pdb(PeImage *image, Bytes *ret_id, const char **ret_path) {
        DebugEntry entry;
        if (!find_debug_entry(image, read_directory(image, image->debug_directory), DEBUG_CODE_VIEW, &entry))
                return false;

        *ret_id = entry.signature;
        *ret_path = entry.path;
        return true;
}

static void append_debug_entry(Buffer *json, const char *prefix, const char *number_key,
                               const DebugEntry *entry) {
        buffer_printf(json, ",\"%s\":%" PRIu32 ",\"%ssignature\":\"", number_key, entry->number, prefix);
        FOREACH_ARRAY(byte, entry->signature.data, entry->signature.size)
                buffer_printf(json, "%02x", *byte);
        buffer_printf(json, "\",\"%sname\":", prefix);
        text_append_json(json, bytes_of_text(path_basename(entry->path)));
}

char *pe_image_identify(int fd) {
        static const uint8_t no_signature[DEBUG_SIGNATURE_BYTES];
        _cleanup_(pe_image_deinit) PeImage image = { 0 };
        _cleanup_(buffer_deinit) Buffer json = { 0 };
        DebugEntry map, pdb = { .signature = { no_signature, sizeof no_signature }, .path = "" };

        pe_image_open(&image, fd, 0);
        Cursor entries = read_directory(&image, image.debug_directory);
        if (!image.text || !find_debug_entry(&image, entries, DEBUG_PERF_MAP, &map))
                return NULL;
        (void) find_debug_entry(&image, entries, DEBUG_CODE_VIEW, &pdb);

        buffer_printf(&json, "\"type\":\"PE\",\"text_offset\":%" PRId64 ",\"date_time\":%" PRId32,
                      (int64_t) image.text->address - image.text->file_offset, (int32_t) pdb.date_time);
        append_debug_entry(&json, "", "age", &pdb);
        append_debug_entry(&json, "perfmap_", "perfmap_version", &map);
        return buffer_text(&json) ? (char *) TAKE_PTR(json.data) : NULL;
}

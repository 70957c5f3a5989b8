#include "daemon/runtimes/dotnet/assemblies.h"

#include "common/unwind/table-builder.h"
#include "daemon/runtimes/dotnet/pe-image.h"
#include "daemon/symbols/file-window.h"

#define WINDOW_BYTES (64 * KIB)
/* Functions share their information, so it is read in no order; the core library's spans about 2 MiB. */
#define MAX_INFO_SPAN_BYTES (16 * MIB)
/* ASP.NET Core with all of the framework has about 300,000 methods, in 100 MiB of 320 files. */
#define MAX_METHODS (2 * MIB)
#define MAX_READ_BYTES (512 * MIB)
#define MAX_BUNDLED_FILES 4096
#define MAX_MANIFEST_BYTES MIB
#define MAX_DATA_SEGMENT_BYTES (4 * MIB)
#define MAX_CLAUSES 4096

#define CLAUSE_BYTES 24
#define CLAUSE_HANDLER_END 16
#define BUNDLED_ASSEMBLY 1

/* The SHA-256 of ".net core bundle\n". In the app's data, it follows the manifest's offset. */
static const uint8_t bundle_signature[] = { 0x8b, 0x12, 0x02, 0xb9, 0x6a, 0x61, 0x20, 0x38, 0x72, 0x7b, 0x93,
                                            0x02, 0x14, 0xd7, 0xa0, 0x32, 0x13, 0xf5, 0xb9, 0xe6, 0xef, 0xae,
                                            0x33, 0x18, 0xee, 0x3b, 0x2d, 0xce, 0x24, 0xb3, 0x6a, 0xae };

typedef struct Reading {
        Precompiled assemblies;
        TableBuilder builder;
        FileWindow code, clauses;
        ManagedRows rows;
        uint64_t read_bytes;
} Reading;

static void reading_deinit(Reading *reading) {
        precompiled_deinit(&reading->assemblies);
        table_builder_deinit(&reading->builder);
        file_window_deinit(&reading->code);
        file_window_deinit(&reading->clauses);
        ARRAY_DEINIT(&reading->rows);
}

static int reading_init(Reading *reading, int fd) {
        reading->code = reading->clauses = (FileWindow){ .fd = fd, .block_bytes = WINDOW_BYTES };
        return table_builder_init(&reading->builder, ARCHITECTURE_X86_64, 0, UINT32_MAX);
}

static int reading_finish(Reading *reading, Precompiled *ret) {
        Precompiled *assemblies = &reading->assemblies;

        table_builder_end_layer(&reading->builder, LAYER_OVERRIDES);
        if (reading->builder.failed)
                return -ENOMEM;
        if (reading->builder.table->rows.rows.count > 0 &&
            table_builder_finish(&reading->builder, &assemblies->unwind) < 0)
                return -ENOMEM;
        ARRAY_SHRINK(&assemblies->methods);
        *ret = TAKE_STRUCT(*assemblies);
        return 0;
}

/* A method's funclets follow it, so it ends with its last handler. `handlers` is sorted like the functions:
 * each row has a method's address, and that of its first clause. */
static uint64_t end_of_method(Reading *reading, const PeImage *image, Cursor *handlers,
                              const RuntimeFunction *function) {
        uint32_t method, first_clause;
        Cursor ahead;

        do {
                ahead = *handlers;
                method = cursor_u32(&ahead);
                first_clause = cursor_u32(&ahead);
                if (ahead.failed || method > function->start)
                        return function->end;
                *handlers = ahead;
        } while (method != function->start);

        (void) cursor_u32(&ahead);
        uint32_t next_first_clause = cursor_u32(&ahead);
        size_t size = MIN(next_first_clause - first_clause, MAX_CLAUSES * CLAUSE_BYTES);
        Cursor clauses = file_window_read(&reading->clauses, pe_image_file_offset(image, first_clause), size);
        uint64_t end = function->end;
        while (cursor_remaining(&clauses) >= CLAUSE_BYTES) {
                Cursor clause = cursor_split(&clauses, CLAUSE_BYTES);
                cursor_seek(&clause, CLAUSE_HANDLER_END);
                uint64_t handler_end = (uint64_t) function->start + cursor_u32(&clause);
                end = MAX(end, handler_end);
        }
        reading->read_bytes += size + WINDOW_BYTES / 64;
        return end;
}

static Cursor read_all_info(PeImage *image, Cursor functions) {
        uint32_t first = UINT32_MAX, last = 0;

        for (uint64_t index = 0;; index++) {
                RuntimeFunction function = pe_image_function(functions, index);
                if (function.end <= function.start)
                        break;
                first = MIN(first, function.info);
                last = MAX(last, function.info);
        }
        Cursor info = pe_image_read(
                image, first, MIN((size_t) (last - first) + MANAGED_MAX_INFO_BYTES, MAX_INFO_SPAN_BYTES));
        info.origin = first;
        return info;
}

static void add_rules(Reading *reading, Cursor info, const MethodExtent *method, uint64_t start,
                      size_t size) {
        Cursor code = file_window_read(&reading->code, start, size);
        ManagedRows *rows = &reading->rows;
        FrameRule rule;

        rows->count = 0;
        if (managed_rows_add(rows, info, (Bytes){ code.data, code.size },
                             (uint32_t) (start - method->start)) < 0)
                reading->builder.failed = true;
        reading->assemblies.digest =
                hash_bytes(rows->items, rows->count * sizeof *rows->items, reading->assemblies.digest);
        for (size_t i = 0; i + 1 < rows->count; i++)
                if (managed_row_to_rule(rows->items[i], &rule))
                        table_builder_add(&reading->builder, method->start + (uint64_t) rows->items[i].offset,
                                          method->start + (uint64_t) rows->items[i + 1].offset, &rule);
}

static void add_image(Reading *reading, uint64_t image_start) {
        _cleanup_(pe_image_deinit) PeImage image = { 0 };
        Precompiled *assemblies = &reading->assemblies;

        pe_image_open(&image, reading->code.fd, image_start);
        Cursor functions = pe_image_read_native_section(&image, NATIVE_FUNCTIONS);
        Cursor handlers = pe_image_read_native_section(&image, NATIVE_HANDLERS);
        Cursor all_info = read_all_info(&image, functions);
        reading->read_bytes += functions.size + handlers.size + all_info.size;

        MethodExtent method = { 0 };
        uint64_t reached = assemblies->methods.count > 0
                                   ? assemblies->methods.items[assemblies->methods.count - 1].end
                                   : 0;
        for (uint64_t index = 0;
             assemblies->methods.count < MAX_METHODS && reading->read_bytes < MAX_READ_BYTES; index++) {
                RuntimeFunction function = pe_image_function(functions, index);
                uint64_t start = pe_image_file_offset(&image, function.start),
                         size = function.end - function.start;
                if (function.end <= function.start || start < reached || size > MANAGED_MAX_METHOD_BYTES)
                        break;

                if (start >= method.end) {
                        uint64_t end = start + (end_of_method(reading, &image, &handlers, &function) -
                                                function.start);
                        if (end > UINT32_MAX)
                                break;
                        method = (MethodExtent){ .start = (uint32_t) start, .end = (uint32_t) end };
                        reading->builder.failed |= ARRAY_APPEND(&assemblies->methods, method) < 0;
                        assemblies->digest =
                                hash_bytes(&method, sizeof method, assemblies->digest ?: hash_seed());
                }
                reading->read_bytes += size + MIN(start - reached, WINDOW_BYTES);
                reached = start + size;
#if defined(__x86_64__)
                Cursor info = all_info;
                cursor_seek(&info, function.info - all_info.origin);
                add_rules(reading, info, &method, start, size);
#endif
        }
}

static int read_image(int fd, Precompiled *ret) {
        _cleanup_(reading_deinit) Reading reading = { 0 };
        int r = reading_init(&reading, fd);
        if (r < 0)
                return r;

        add_image(&reading, 0);
        return reading_finish(&reading, ret);
}

/* Returns 0 if it is no single-file app. Only a file that goes on past its ELF part is searched. */
static uint64_t find_manifest(ElfFile *file) {
        uint64_t end = file->header.e_shoff + (uint64_t) file->header.e_shnum * file->header.e_shentsize;
        if (file->header.e_shoff == 0 || end >= file->size_bytes || !elf_file_find_section(file, ".data"))
                return 0;

        GElf_Shdr header;
        Elf_Scn *section = elf_file_find_section(file, ".data");
        if (!gelf_getshdr(section, &header) || header.sh_size > MAX_DATA_SEGMENT_BYTES)
                return 0;

        Cursor data = elf_data_cursor(elf_file_section_data(section), 0);
        const uint8_t *found = memmem(data.data, data.size, bundle_signature, sizeof bundle_signature);
        if (!found)
                return 0;
        cursor_seek(&data, (uint64_t) (found - data.data) - sizeof(uint64_t));
        return cursor_u64(&data);
}

/* Its files come in the order in which they lie. One that is compressed runs from anonymous memory. */
static void add_bundled_images(Reading *reading, Cursor manifest) {
        uint32_t version = cursor_u32(&manifest);
        (void) cursor_u32(&manifest);
        uint32_t count = cursor_u32(&manifest);
        cursor_skip(&manifest, cursor_uleb(&manifest));                  /* its id */
        cursor_skip(&manifest, version >= 2 ? 5 * sizeof(uint64_t) : 0); /* two settings files, flags */

        for (count = MIN(count, MAX_BUNDLED_FILES); count > 0 && reading->read_bytes < MAX_READ_BYTES;
             count--) {
                uint64_t start = cursor_u64(&manifest);
                (void) cursor_u64(&manifest); /* its size */
                uint64_t compressed_size = version >= 6 ? cursor_u64(&manifest) : 0;
                uint8_t type = cursor_u8(&manifest);
                cursor_skip(&manifest, cursor_uleb(&manifest)); /* its path */
                if (!manifest.failed && type == BUNDLED_ASSEMBLY && compressed_size == 0 &&
                    start < UINT32_MAX)
                        add_image(reading, start);
        }
}

static int read_bundle(ElfFile *file, Precompiled *ret) {
        _cleanup_(reading_deinit) Reading reading = { 0 };
        _cleanup_(file_window_deinit) FileWindow manifest = { .fd = file->fd, .block_bytes = WINDOW_BYTES };
        uint64_t offset = find_manifest(file);
        if (offset == 0 || offset >= file->size_bytes)
                return 0;

        int r = reading_init(&reading, file->fd);
        if (r < 0)
                return r;
        add_bundled_images(&reading, file_window_read(&manifest, offset, MAX_MANIFEST_BYTES));
        return reading_finish(&reading, ret);
}

static int read_assemblies(int fd, ElfFile *file, Precompiled *ret) {
        return file ? read_bundle(file, ret) : read_image(fd, ret);
}

static bool may_be_assembly(const char *path) {
        return strcasestr(path, ".dll") || strcasestr(path, ".exe");
}

static bool is_code_heap(const char *path) {
        return startswith(path, DOTNET_CODE_HEAP);
}

const RuntimeFiles dotnet_files = {
        .read_precompiled = read_assemblies,
        .identify = pe_image_identify,
        .may_be_image = may_be_assembly,
        .is_code_heap = is_code_heap,
};

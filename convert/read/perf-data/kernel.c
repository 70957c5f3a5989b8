#include "convert/read/perf-data/kernel.h"

#include <elf.h>
#include <fcntl.h>

#include "common/base/io.h"
#include "common/base/paths.h"
#include "convert/read/perf-data/images.h"

#define MAX_NOTES_BYTES (64 * KIB)
#define MAX_MODULE_LIST_BYTES MIB
#define KERNEL_NOTES "/sys/kernel/notes"
#define UNKNOWN_MODULE "[kernel]"

void perf_kernel_deinit(PerfKernel *kernel) {
        ARRAY_DEINIT(&kernel->others);
        range_map_deinit(&kernel->other_by_address);
        kallsyms_deinit(&kernel->kallsyms);
        id_map_deinit(&kernel->locations);
}

static int add_code(PerfKernel *kernel, KernelCode code) {
        id_map_deinit(&kernel->locations);
        return ARRAY_APPEND(&kernel->others, code) < 0 ||
                               range_map_put(&kernel->other_by_address, code.start, code.end,
                                             (uint32_t) kernel->others.count) < 0
                       ? -ENOMEM
                       : 0;
}

int perf_kernel_add_mapping(PerfKernel *kernel, const char *path, Bytes module, const PerfBuildId *build,
                            const Mapping *place) {
        Catalog *catalog = kernel->context->catalog;
        const char *marker = startswith(path, PERF_KERNEL_PATH);
        KernelCode code = { .start = place->start, .end = place->end };

        if (!marker)
                return catalog_put_text(catalog, module, &code.module) < 0 ||
                                       catalog_put_text(
                                               catalog,
                                               bytes_of_text(build->text[0]
                                                                     ? build->text
                                                                     : perf_header_find_build(
                                                                               kernel->evidence->header, path)
                                                                               .text),
                                               &code.build) < 0
                               ? -ENOMEM
                               : add_code(kernel, code);
        if (!kernel->is_read) {
                kernel->build = *build;
                kernel->start = place->start;
                kernel->end = place->end;
                kernel->marker_address = place->file_offset;
                kernel->marks_stext = streq(marker, "_stext");
        }
        return 0;
}

int perf_kernel_add_function(PerfKernel *kernel, uint64_t start, uint64_t size, bool is_bpf,
                             const char *name) {
        Catalog *catalog = kernel->context->catalog;
        KernelCode code = { .start = start, .end = start + size, .is_judged = true };

        if (catalog_put_text(catalog, bytes_of_text(is_bpf && name[0] ? BPF_MODULE_NAME : UNKNOWN_MODULE),
                             &code.module) < 0 ||
            catalog_put_text(catalog, bytes_of_text(name), &code.function) < 0)
                return -ENOMEM;
        return add_code(kernel, code);
}

/* In a file of ELF notes. */
static bool notes_have_build(const char *path, const char *build) {
        _cleanup_(buffer_deinit) Buffer content = { 0 };
        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || read_all(fd, MAX_NOTES_BYTES, &content) < 0)
                return false;

        for (Cursor notes = cursor_make(content.data, content.size, 0); cursor_remaining(&notes) > 0;) {
                uint32_t owner_bytes = cursor_u32(&notes), size = cursor_u32(&notes),
                         type = cursor_u32(&notes);
                Cursor owner = cursor_split(&notes, owner_bytes);
                cursor_skip(&notes, -notes.position % sizeof(uint32_t));
                PerfBuildId id = perf_build_id_of(cursor_bytes(&notes, size));
                cursor_skip(&notes, -notes.position % sizeof(uint32_t));
                if (type == NT_GNU_BUILD_ID && streq(cursor_string(&owner), "GNU"))
                        return streq(id.text, build);
        }
        return false;
}

static PerfBuildId recorded_build(const PerfKernel *kernel) {
        return kernel->build.text[0] ? kernel->build
                                     : perf_header_find_build(kernel->evidence->header, PERF_KERNEL_PATH);
}

/* Takes the descriptor, which may be an error. */
static int read_list(PerfKernel *kernel, int taken_fd) {
        _cleanup_close_ int fd = taken_fd;
        const KernelMarkers *markers = &kernel->kallsyms.markers;

        int r = fd < 0 ? -ENOENT : kallsyms_read(fd, &kernel->kallsyms);
        uint64_t marker = kernel->marks_stext ? markers->stext : markers->text;
        kernel->shift = marker - kernel->marker_address;
        if (r >= 0 && marker != 0)
                return 0;
        kallsyms_deinit(&kernel->kallsyms);
        kernel->kallsyms = (Kallsyms){ 0 };
        return r < 0 ? r : -ENOENT;
}

/* With no build id, the place and the size of its code must tell. */
static bool lies_as_recorded(const PerfKernel *kernel) {
        const KernelMarkers *markers = &kernel->kallsyms.markers;
        const Evidence *evidence = kernel->evidence;

        return kernel->shift == 0 && (kernel->end == markers->etext || kernel->end == markers->edata) &&
               (!evidence->header->release[0] || evidence_shows_this_release(evidence));
}

/* Gives why there are no names, or NULL. Another boot of one build has the same code at another place. */
static int find_list(PerfKernel *kernel, const char **ret_advice) {
        const PerfBuildId build = recorded_build(kernel);
        int r = -ENOENT;

        *ret_advice = "the kernel hid its addresses from perf; record as root, with the sysctl "
                      "kernel.kptr_restrict at 0 or 1";
        if (kernel->marker_address == 0)
                return 0;

        if (!build.text[0] || notes_have_build(KERNEL_NOTES, build.text))
                r = read_list(kernel, open("/proc/kallsyms", O_RDONLY | O_CLOEXEC));
        bool is_hidden = r == -EPERM;
        kernel->is_running = r == 0 && kernel->shift == 0 && evidence_allows_this_host(kernel->evidence);
        if (r == 0 && !build.text[0] && !lies_as_recorded(kernel)) {
                kallsyms_deinit(&kernel->kallsyms);
                kernel->is_running = false;
                r = -ESTALE;
        } else if (r < 0 && r != -ENOMEM)
                r = read_list(kernel, open_plain_file(evidence_cache_path(&build, "kallsyms").text, 0));

        *ret_advice = r == 0          ? NULL
                      : is_hidden     ? "/proc/kallsyms hides its addresses; run tracectl as root"
                      : build.text[0] ? "this host runs another kernel; run `perf archive` on the recorded "
                                        "host, and unpack the result into ~/.debug"
                                      : "it is of another boot or host, and has no build id for the kernel; "
                                        "record with `perf record --buildid-mmap`";
        return r == -ENOMEM ? r : 0;
}

static int read_names(PerfKernel *kernel) {
        const char *advice;

        kernel->is_read = true;
        if (find_list(kernel, &advice) < 0)
                return -ENOMEM;
        if (advice)
                warnings_add(&kernel->context->warnings, "has no names for the kernel's frames: %s", advice);
        return images_put_advice(kernel->context->catalog, advice, &kernel->advice);
}

int perf_kernel_is_ours(PerfKernel *kernel) {
        const PerfBuildId build = recorded_build(kernel);

        if (build.text[0])
                return notes_have_build(KERNEL_NOTES, build.text);
        if (kernel->evidence->header->release[0] || kernel->marker_address == 0)
                return evidence_shows_this_release(kernel->evidence);
        return !kernel->is_read && read_names(kernel) < 0 ? -ENOMEM : kernel->is_running;
}

/* A line of /proc/modules is NAME SIZE USES USERS STATE ADDRESS. */
static bool is_loaded(const Catalog *catalog, const KernelCode *code) {
        const char *name = catalog_text(catalog, code->module), *build = catalog_text(catalog, code->build);
        _cleanup_free_ char *list = NULL;
        char path[PATH_MAX];

        (void) read_text_file(AT_FDCWD, "/proc/modules", MAX_MODULE_LIST_BYTES, &list);
        for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
                const char *listed = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
                if (!address || !streq(listed, name))
                        continue;
                (void) snprintf(path, sizeof path, "/sys/module/%s/notes/.note.gnu.build-id", listed);
                return strtoull(address, NULL, 16) == code->start &&
                       (!build[0] || notes_have_build(path, build));
        }
        return false;
}

static int put_listed_symbol(PerfKernel *kernel, uint64_t address, const Mapping *mapping,
                             uint32_t *ret_symbol) {
        Catalog *catalog = kernel->context->catalog;
        uint64_t listed = address + kernel->shift;
        const KernelRange *range = kallsyms_find_range(&kernel->kallsyms, listed);
        const CodeSymbol *found = symbol_table_find(&kernel->kallsyms.symbols, listed);
        if (!range || !found || !streq(range->module, catalog_text(catalog, mapping->file_name)))
                return 0;

        Symbol symbol = { .start = found->start - kernel->shift,
                          .end = found->start - kernel->shift + found->size };
        if (catalog_put_text(catalog, bytes_of_text(symbol_table_name(&kernel->kallsyms.symbols, found)),
                             &symbol.name) < 0)
                return -ENOMEM;
        return catalog_put_symbol(catalog, &symbol, ret_symbol);
}

static int place_in_other(PerfKernel *kernel, KernelCode *code, uint64_t address, Mapping *mapping,
                          uint32_t *ret_symbol) {
        Catalog *catalog = kernel->context->catalog;

        *mapping = (Mapping){ .start = code->start, .end = code->end, .file_name = code->module };
        if (code->function != CATALOG_NONE)
                return catalog_put_symbol(
                        catalog, &(Symbol){ .start = code->start, .end = code->end, .name = code->function },
                        ret_symbol);
        if (!TAKE_GENERIC(code->is_judged, true))
                code->is_loaded = kernel->is_running && is_loaded(catalog, code);
        return code->is_loaded ? put_listed_symbol(kernel, address, mapping, ret_symbol)
                               : images_put_advice(catalog,
                                                   "this code is no longer loaded where it was; convert a "
                                                   "recording before a reboot",
                                                   &mapping->metadata);
}

static int place_in_image(PerfKernel *kernel, uint64_t address, Mapping *mapping, uint32_t *ret_symbol) {
        bool is_inside = address >= kernel->start && address < kernel->end;

        *mapping = (Mapping){ .start = is_inside ? kernel->start : address,
                              .end = is_inside ? kernel->end : address + 1,
                              .metadata = kernel->advice };
        bool is_image = is_inside || kernel->marker_address == 0;
        if (catalog_put_text(kernel->context->catalog,
                             bytes_of_text(is_image ? KERNEL_IMAGE_NAME : UNKNOWN_MODULE),
                             &mapping->file_name) < 0)
                return -ENOMEM;
        return is_inside ? put_listed_symbol(kernel, address, mapping, ret_symbol) : 0;
}

int perf_kernel_locate(PerfKernel *kernel, uint64_t address, uint32_t *ret_location) {
        Catalog *catalog = kernel->context->catalog;
        uint64_t known = id_map_get_number(&kernel->locations, address);
        if (known > 0) {
                *ret_location = (uint32_t) (known - 1);
                return 0;
        }
        if (!kernel->is_read && read_names(kernel) < 0)
                return -ENOMEM;

        uint32_t other = range_map_get(&kernel->other_by_address, address);
        Location location = { .address = address };
        Mapping mapping;
        int r = other > 0 ? place_in_other(kernel, &kernel->others.items[other - 1], address, &mapping,
                                           &location.symbol)
                          : place_in_image(kernel, address, &mapping, &location.symbol);
        if (r < 0 || catalog_put_mapping(catalog, &mapping, &location.mapping) < 0 ||
            catalog_put_location(catalog, &location, ret_location) < 0)
                return -ENOMEM;
        return id_map_put_number(&kernel->locations, address, (uint64_t) *ret_location + 1);
}

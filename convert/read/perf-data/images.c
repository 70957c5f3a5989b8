#include "convert/read/perf-data/images.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/elf/demangle.h"
#include "common/elf/elf-symbols.h"
#include "common/elf/vdso.h"
#include "common/unwind/go-rules.h"
#include "convert/read/perf/perf-stacks.h"
#include "convert/stream/found-lines.h"

#define MAX_FILES_WARNED_OF 5
#define DELETED " (deleted)"

struct Image {
        WantedFile wanted;
        uint32_t path_id; /* in `paths` */
        bool is_read, is_found, is_missing, is_stripped;
        struct stat status;
        PerfBuildId build;
        const char *advice;
        ElfLayout layout;
        CodeSymbolTable symbols;
        UnwindTable *rules;
        IdMap symbols_put; /* by start: the catalog's symbol of that name, with no place */
        uint32_t name, metadata[ELF_MAX_CODE_SEGMENTS + 1]; /* texts; the second by segment, plus one */
        NamedAddresses located;
        char path[];
};

static void image_free(Image *image) {
        symbol_table_deinit(&image->symbols);
        unwind_table_free(image->rules);
        id_map_deinit(&image->symbols_put);
        ARRAY_DEINIT(&image->located);
        free(image);
}

void images_deinit(Images *images) {
        ARRAY_FOREACH(image, &images->list)
                image_free(*image);
        ARRAY_DEINIT(&images->list);
        interner_deinit(&images->keys);
        interner_deinit(&images->paths);
        interner_deinit(&images->inodes);
        id_map_deinit(&images->inode_counts);
        buffer_deinit(&images->scratch);
}

static bool holds_generated_code(const char *path) {
        static const char *const prefixes[] = { "//anon",  "[anon",     "[heap]",         "[stack",
                                                "/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV" };

        FOREACH_ARRAY(prefix, prefixes, ELEMENTSOF(prefixes))
                if (startswith(path, *prefix))
                        return true;
        return !path[0];
}

static int count_inode(Images *images, Image *image) {
        uint32_t id;
        if (interner_put(&images->paths, image->path, strlen(image->path), &image->path_id) < 0)
                return -ENOMEM;

        const uint64_t key[] = { image->path_id, image->wanted.identity.inode };
        int r = key[1] != 0 ? interner_put(&images->inodes, key, sizeof key, &id) : 0;
        return r <= 0 ? r
                      : id_map_put_number(&images->inode_counts, image->path_id,
                                          id_map_get_number(&images->inode_counts, image->path_id) + 1);
}

int images_put(Images *images, const char *path, const FileIdentity *identity, Image **ret) {
        Buffer *key = &images->scratch;
        size_t length = strlen(path) - (endswith(path, DELETED) ? strlen(DELETED) : 0);
        uint32_t index;

        *ret = NULL;
        if (holds_generated_code(path))
                return 0;

        buffer_clear(key);
        buffer_append(key, identity, sizeof *identity);
        buffer_append(key, path, length);
        _cleanup_free_ Image *image = calloc(1, sizeof *image + length + 1);
        if (key->failed || !image || ARRAY_RESERVE(&images->list, images->list.count + 1) < 0)
                return -ENOMEM;

        int r = interner_put(&images->keys, key->data, key->size, &index);
        if (r < 0)
                return r;
        if (r > 0) {
                (void) snprintf(image->path, length + 1, "%s", path);
                image->wanted = (WantedFile){ .path = image->path, .identity = *identity };
                images->list.items[images->list.count++] = TAKE_PTR(image);
                if (count_inode(images, images->list.items[index]) < 0)
                        return -ENOMEM;
        }
        *ret = images->list.items[index];
        return 0;
}

static int read_tables(Images *images, Image *image, ImageFile *file) {
        int r = elf_symbols_add(file->elf, file->debug.file, &image->symbols);
        image->is_stripped = r == 0;
        if (r == 0 && streq(image->path, VDSO_PATH))
                r = vdso_add_jump_targets(file->elf, &image->symbols);
        symbol_table_finish(&image->symbols);
        if (r < 0 || !images->needs_rules)
                return r;

        buffer_clear(&images->scratch);
        return unwind_table_build(file->elf, file->debug.file,
                                  go_binary.detect(file->elf, &images->scratch) ? &go_binary : NULL,
                                  &image->rules);
}

static int read_image(Images *images, const CodeMapping *mapping) {
        _cleanup_(image_file_deinit) ImageFile file = { 0 };
        Image *image = mapping->image;

        image->is_read = true;
        if (image->path[0] != '/' && !streq(image->path, VDSO_PATH))
                return 0;

        image->wanted.file_offset = mapping->file_offset;
        image->wanted.size = mapping->end - mapping->start;
        image->wanted.time_ns = images->time_ns;
        image->wanted.files_of_path = id_map_get_number(&images->inode_counts, image->path_id);
        image->wanted.has_our_vdso =
                images->has_our_vdso && vdso_is_like_ours(image->path, 0, mapping->start);
        image->wanted.finder = &images->context->options->builds;
        if (image_file_find(images->evidence, &image->wanted, &file) < 0)
                return -ENOMEM;

        image->build = file.build;
        image->advice = file.advice;
        image->is_missing = file.advice;
        if (image->is_missing && ++images->missing_count <= MAX_FILES_WARNED_OF)
                warnings_add(&images->context->warnings, "gets no names from %.300s: %s", image->path,
                             file.advice);
        if (!file.elf)
                return 0;

        image->is_found = true;
        image->status = file.status;
        image->layout = file.elf->layout;
        if (read_tables(images, image, &file) == -ENOMEM)
                return -ENOMEM;
        if (image->is_stripped)
                image->advice = "the file is stripped; install its debug file, or give that to --symbols";
        return 0;
}

int images_find_region(Images *images, const CodeMapping *mapping, uint64_t address, CodeRegion *ret) {
        const Image *image = mapping->image;
        if (!image->is_read && read_image(images, mapping) < 0)
                return -ENOMEM;

        uint64_t file_offset = address - mapping->start + mapping->file_offset;
        const ElfSegment *segment = elf_layout_segment(&image->layout, file_offset);
        if (!segment) {
                /* What a runtime has precompiled is followed by its frame pointers. */
                *ret = (CodeRegion){ .start = address, .end = address + 1, .unread = image->is_missing };
                return 0;
        }

        uint64_t into_segment = file_offset - segment->file_offset;
        *ret = (CodeRegion){ .start = address - MIN(into_segment, address - mapping->start),
                             .end = address + MIN(segment->size - into_segment, mapping->end - address),
                             .table = image->rules,
                             .bias = address - into_segment - segment->address,
                             .unread = !image->rules };
        return 0;
}

/* `json` is empty, or has members. */
static int put_metadata(Catalog *catalog, Buffer *json, const char *advice, uint32_t *ret_text) {
        if (advice) {
                buffer_printf(json, "%c\"" METADATA_KEY_ADVICE "\":", json->size > 0 ? ',' : '{');
                text_append_json(json, bytes_of_text(advice));
        }
        if (json->size > 0)
                buffer_append_u8(json, '}');
        return json->failed || (json->size > 0 &&
                                catalog_put_text(catalog, (Bytes){ json->data, json->size }, ret_text) < 0)
                       ? -ENOMEM
                       : 0;
}

int images_put_advice(Catalog *catalog, const char *advice, uint32_t *ret_text) {
        _cleanup_(buffer_deinit) Buffer json = { 0 };
        return put_metadata(catalog, &json, advice, ret_text);
}

/* As the daemon describes a file, so that --symbols can look for it. */
static int describe(Images *images, const Image *image, const ElfSegment *segment, uint32_t *ret_text) {
        Buffer *json = &images->scratch;

        buffer_clear(json);
        if (segment)
                buffer_printf(json,
                              "{\"type\":\"ELF\",\"build_id\":\"%s\",\"p_vaddr\":\"0x%" PRIx64
                              "\",\"p_offset\":\"0x%" PRIx64 "\"",
                              image->layout.build_id, segment->address, segment->file_offset);
        else if (!image->is_found && image->build.text[0])
                buffer_printf(json, "{\"type\":\"ELF\",\"build_id\":\"%s\"", image->build.text);
        return put_metadata(images->context->catalog, json, image->advice, ret_text);
}

static int put_mapping(Images *images, const CodeMapping *mapping, const ElfSegment *segment,
                       uint32_t *ret_id) {
        Catalog *catalog = images->context->catalog;
        Image *image = mapping->image;
        uint32_t *metadata = &image->metadata[segment ? segment - image->layout.code + 1 : 0];

        const char *name = image_is_jitted(image->path) ? ANONYMOUS_MODULE : image->path;
        if ((image->name == CATALOG_NONE &&
             catalog_put_text(catalog, bytes_of_text(name), &image->name) < 0) ||
            (*metadata == CATALOG_NONE && describe(images, image, segment, metadata) < 0))
                return -ENOMEM;
        return catalog_put_mapping(catalog,
                                   &(Mapping){ .start = mapping->start,
                                               .end = mapping->end,
                                               .file_offset = mapping->file_offset,
                                               .file_name = image->name,
                                               .metadata = *metadata },
                                   ret_id);
}

static int put_symbol_name(Images *images, Image *image, const CodeSymbol *found, Symbol *ret) {
        Catalog *catalog = images->context->catalog;
        uint32_t id = (uint32_t) id_map_get_number(&image->symbols_put, found->start);

        if (id == CATALOG_NONE) {
                const SymbolName name = symbol_name_parse(
                        bytes_of_text(demangle(symbol_table_name(&image->symbols, found), &images->scratch)));
                Symbol symbol = { 0 };
                if (catalog_put_symbol_name(catalog, &name, &symbol) < 0 ||
                    catalog_put_symbol(catalog, &symbol, &id) < 0 ||
                    (id != CATALOG_NONE && id_map_put_number(&image->symbols_put, found->start, id) < 0))
                        return -ENOMEM;
        }
        *ret = *catalog_symbol(catalog, id);
        return 0;
}

int images_locate(Images *images, const CodeMapping *mapping, uint64_t address, uint32_t *ret_location) {
        Catalog *catalog = images->context->catalog;
        Image *image = mapping->image;
        if (!image->is_read && read_image(images, mapping) < 0)
                return -ENOMEM;

        uint64_t file_offset = address - mapping->start + mapping->file_offset;
        const ElfSegment *segment = elf_layout_segment(&image->layout, file_offset);
        uint64_t linked = segment ? file_offset - segment->file_offset + segment->address : 0;
        const CodeSymbol *found = segment ? symbol_table_find(&image->symbols, linked) : NULL;
        Location location = { .address = address };
        Symbol symbol;

        if (put_mapping(images, mapping, segment, &location.mapping) < 0)
                return -ENOMEM;
        if (!found)
                return catalog_put_location(catalog, &location, ret_location);

        if (put_symbol_name(images, image, found, &symbol) < 0)
                return -ENOMEM;
        symbol.start = address - MIN(linked - found->start, address - mapping->start);
        symbol.end = address + MIN(found->size - (linked - found->start), mapping->end - address);
        int r = catalog_put_symbol(catalog, &symbol, &location.symbol);
        if (r >= 0)
                r = catalog_put_location(catalog, &location, ret_location);
        return r > 0 ? ARRAY_APPEND(&image->located,
                                    (NamedAddress){ .address = linked, .location = *ret_location })
                     : r;
}

static bool is_as_it_was(const Image *image, const ImageFile *file) {
        const struct stat *then = &image->status, *now = &file->status;

        if (image->layout.build_id[0])
                return streq(image->layout.build_id, file->elf->layout.build_id);
        return then->st_ino == now->st_ino && timespec_to_ns(then->st_ctim) == timespec_to_ns(now->st_ctim);
}

/* The file is opened anew, since a host may run more of them than can be open at once. */
static int add_lines(Images *images, const Image *image) {
        _cleanup_(image_file_deinit) ImageFile file = { 0 };
        size_t count = 0;

        int r = image_file_find(images->evidence, &image->wanted, &file);
        if (r < 0 || !file.elf || !is_as_it_was(image, &file))
                return r;

        const SourceFiles files = { .fd = file.elf->fd,
                                    .debug_fd = file.debug.file ? file.debug.file->fd : -1,
                                    .path = image->path,
                                    .open = source_open_path,
                                    .max_unpacked_bytes = FOUND_LINES_MAX_UNPACKED_BYTES };
        r = catalog_find_lines(images->context->catalog, &files, &image->located, &count);
        if (r < 0 && r != -ENOMEM)
                warnings_add(&images->context->warnings,
                             "gets no lines from %.300s, whose DWARF cannot be read: %s", image->path,
                             strerror(-r));
        return r == -ENOMEM ? r : 0;
}

int images_finish(Images *images) {
        if (images->missing_count > MAX_FILES_WARNED_OF)
                warnings_add(&images->context->warnings, "gets no names from %zu more files",
                             images->missing_count - MAX_FILES_WARNED_OF);

        ARRAY_FOREACH(image, &images->list)
                if ((*image)->located.count > 0 && add_lines(images, *image) < 0)
                        return -ENOMEM;
        return 0;
}

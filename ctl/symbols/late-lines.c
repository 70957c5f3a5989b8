#include "ctl/symbols/late-lines.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/lines/source-lines.h"

#define MAX_UNPACKED_BYTES (2 * GIB)

typedef struct Batch {
        LateLines *lines;
        const NamedAddresses *addresses;
        bool is_download, sought_common_file;
} Batch;

static int find_by_build_id(const LateLines *lines, const char *build_id) {
        _cleanup_(search_freep) Search *search = NULL;
        Identity identity = { .kind = IDENTITY_ELF };
        const char *path;

        if (!identity_set_id(&identity, build_id) || search_new(&identity, SEARCH_FILE, &search) < 0 ||
            places_look(lines->places, search, lines->warnings) < 0 || !search_is_done(search))
                return -ENOENT;
        return fcntl(search_file(search, &path), F_DUPFD_CLOEXEC, 0);
}

/* A server's file leads to no path on this machine. */
static int open_related(void *userdata, const char *path, const char *build_id) {
        Batch *batch = userdata;
        int fd = build_id && !TAKE_GENERIC(batch->sought_common_file, true)
                         ? find_by_build_id(batch->lines, build_id)
                         : -ENOENT;
        return fd >= 0 || batch->is_download ? fd : source_open_path(NULL, path, build_id);
}

static void note_miss(void *userdata, const char *path) {
        LateLines *lines = ((Batch *) userdata)->lines;
        if (!*lines->shortfall)
                (void) snprintf(lines->shortfall, sizeof lines->shortfall,
                                "it needs %.200s, which is missing or of another build", path);
}

static int take_chain(void *userdata, size_t index, const SourceFrame *frames, size_t count) {
        Batch *batch = userdata;
        Catalog *catalog = batch->lines->catalog;
        uint32_t location = batch->addresses->items[index].location, id;
        const Function outermost = *catalog_function_at(catalog, location);
        Line chain[SOURCE_MAX_FRAMES];

        for (size_t i = 0; i < count; i++) {
                Function function = outermost;
                chain[i].line = frames[i].line;
                if ((frames[i].function &&
                     catalog_put_text(catalog, bytes_of_text(frames[i].function), &function.name) < 0) ||
                    (*frames[i].file &&
                     catalog_put_text(catalog, bytes_of_text(frames[i].file), &function.file) < 0) ||
                    catalog_put_function(catalog, &function, &chain[i].function) < 0)
                        return -ENOMEM;
        }
        if (catalog_put_lines(catalog, (Lines){ .items = chain, .count = count }, &id) < 0)
                return -ENOMEM;
        batch->lines->count++;
        return catalog_refine_location(catalog, location, id);
}

int late_lines_add(LateLines *lines, const Search *search, const NamedAddresses *addresses) {
        Batch batch = { .lines = lines, .addresses = addresses };
        SourceFiles files = { .debug_fd = -1,
                              .open = open_related,
                              .miss = note_miss,
                              .userdata = &batch,
                              .max_unpacked_bytes = MAX_UNPACKED_BYTES };

        files.fd = search_file(search, &files.path);
        batch.is_download = !files.path;
        if (files.fd < 0 || addresses->count == 0)
                return 0;

        _cleanup_free_ SourceQuery *queries = calloc(addresses->count, sizeof *queries);
        if (!queries)
                return -ENOMEM;
        for (size_t i = 0; i < addresses->count; i++) {
                const Function *function = catalog_function_at(lines->catalog, addresses->items[i].location);
                queries[i] = (SourceQuery){ .address = addresses->items[i].address,
                                            .symbol = catalog_text(lines->catalog, function->name) };
        }

        int r = source_lines_find(&files, queries, addresses->count, take_chain, &batch);
        if (r < 0 && r != -ENOMEM)
                (void) snprintf(lines->shortfall, sizeof lines->shortfall, "its DWARF cannot be read: %s",
                                strerror(-r));
        return r == -ENOMEM ? r : 0;
}

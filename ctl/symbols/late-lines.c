#include "ctl/symbols/late-lines.h"

#include <stdio.h>

typedef struct Batch {
        LateLines *lines;
        bool is_download, sought_common_file;
} Batch;

static int find_by_build_id(const LateLines *lines, const char *build_id) {
        Identity identity = { .kind = IDENTITY_ELF };
        return identity_set_id(&identity, build_id)
                       ? places_open(lines->places, &identity, SEARCH_FILE, lines->warnings)
                       : -ENOENT;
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

int late_lines_add(LateLines *lines, const Search *search, const NamedAddresses *addresses) {
        Batch batch = { .lines = lines };
        SourceFiles files = { .debug_fd = -1,
                              .open = open_related,
                              .miss = note_miss,
                              .userdata = &batch,
                              .max_unpacked_bytes = FOUND_LINES_MAX_UNPACKED_BYTES };

        files.fd = search_file(search, &files.path);
        batch.is_download = !files.path;
        if (files.fd < 0 || addresses->count == 0)
                return 0;

        int r = catalog_find_lines(lines->catalog, &files, addresses, &lines->count);
        if (r < 0 && r != -ENOMEM)
                (void) snprintf(lines->shortfall, sizeof lines->shortfall, "its DWARF cannot be read: %s",
                                strerror(-r));
        return r == -ENOMEM ? r : 0;
}

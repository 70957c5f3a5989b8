/* A folder of symbol files. The known layouts are tried first; then all its files are told by content. */
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>

#include "common/base/array.h"
#include "common/base/hash.h"
#include "common/base/paths.h"
#include "ctl/symbols/place.h"

/* Some seconds of work, should the folder be a whole disk. */
#define MAX_SCANNED_ENTRIES 200000

typedef struct IndexedFile {
        uint64_t id_hash;
        char *path;
} IndexedFile;

typedef struct Folder {
        Place place;
        const char *path;
        bool scanned;
        ARRAY(IndexedFile) files;
} Folder;

DEFINE_CLEANUP(FTS *, fts_close)

/* Links are the user's own, and a .build-id tree is made of them, so they are followed. */
static int open_regular(const char *path) {
        _cleanup_close_ int path_fd = open(path, O_PATH | O_CLOEXEC);
        return path_fd < 0 ? negative_errno() : reopen_regular_file(path_fd);
}

static int offer(Search *search, const char *path) {
        _cleanup_close_ int fd = open_regular(path);
        if (fd == -EACCES)
                search_remark(search, "%s cannot be opened: %s", path, strerror(-fd));
        return fd < 0 ? 0 : search_offer(search, fd, path);
}

static uint64_t hash_id(const Identity *identity) {
        return hash_bytes(identity->id, strlen(identity->id), identity->kind);
}

static int index_file(Folder *folder, const char *path) {
        _cleanup_close_ int fd = open_regular(path);
        Identity identity;
        if (fd < 0 || !search_identify_file(fd, &identity))
                return 0;

        _cleanup_free_ char *copy = strdup(path);
        if (!copy || ARRAY_RESERVE(&folder->files, folder->files.count + 1) < 0)
                return -ENOMEM;
        folder->files.items[folder->files.count++] =
                (IndexedFile){ .id_hash = hash_id(&identity), .path = TAKE_PTR(copy) };
        return 0;
}

static int scan(Folder *folder, Warnings *warnings) {
        char *const roots[] = { (char *) folder->path, NULL };
        _cleanup_(fts_closep) FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
        if (!walk)
                return -ENOMEM;

        folder->scanned = true;
        size_t count = 0;
        for (const FTSENT *entry; (entry = fts_read(walk));) {
                if (entry->fts_info != FTS_DP && ++count > MAX_SCANNED_ENTRIES) {
                        warnings_add(
                                warnings,
                                "--symbols: only the first %d entries of %s were searched. Name a smaller "
                                "folder.",
                                MAX_SCANNED_ENTRIES, folder->path);
                        break;
                }
                if ((entry->fts_info == FTS_F || entry->fts_info == FTS_SL) &&
                    index_file(folder, entry->fts_path) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int look(Place *place, Search *search, Warnings *warnings) {
        Folder *folder = (Folder *) place;

        for (KeyKind kind = 0; kind < KEY_KIND_COUNT; kind++) {
                _cleanup_free_ char *path = NULL;
                Key key;
                if (!identity_key(search_identity(search), kind, &key))
                        continue;
                if (asprintf(&path, "%s%s%s", folder->path, endswith(folder->path, "/") ? "" : "/",
                             key.path) < 0 ||
                    offer(search, path) < 0)
                        return -ENOMEM;
                if (search_is_done(search))
                        return 0;
        }

        if (!folder->scanned && scan(folder, warnings) < 0)
                return -ENOMEM;
        uint64_t id_hash = hash_id(search_identity(search));
        ARRAY_FOREACH(file, &folder->files)
                if (file->id_hash == id_hash && !search_is_done(search) && offer(search, file->path) < 0)
                        return -ENOMEM;
        return 0;
}

static void folder_free(Place *place) {
        Folder *folder = (Folder *) place;
        ARRAY_FOREACH(file, &folder->files)
                free(file->path);
        ARRAY_DEINIT(&folder->files);
        free(folder);
}

int folder_open(const char *path, Error *error, Place **ret) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
                return error_set(error, errno,
                                 "--symbols: cannot open %s: %m. Give a folder, or a URL that starts with "
                                 "https:// or http://.",
                                 path);

        Folder *folder = malloc(sizeof *folder);
        if (!folder)
                return -ENOMEM;
        *folder = (Folder){ .place = { .look = look, .free = folder_free }, .path = path };
        *ret = &folder->place;
        return 0;
}

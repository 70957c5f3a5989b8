#include "ctl/symbols/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/array.h"
#include "common/base/hash.h"
#include "common/base/io.h"
#include "common/base/paths.h"

/* Twice the largest download. */
#define MAX_CACHE_BYTES (4 * GIB)
#define FILE_PREFIX "download-"

typedef struct Entry {
        int64_t used_sec;
        uint64_t size_bytes;
        char name[NAME_MAX + 1];
} Entry;

int cache_prepare(Error *error, char **ret_folder) {
        const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
        _cleanup_free_ char *folder = NULL;
        bool has_base = base && base[0] == '/';

        if (!has_base && (!home || home[0] != '/'))
                return error_set(error, -ENOENT, "there is no home folder");
        if (asprintf(&folder, "%s%s/tracectl/symbols", has_base ? base : home, has_base ? "" : "/.cache") < 0)
                return -ENOMEM;

        int r = make_parent_folders(folder);
        if (r == 0 && ((mkdir(folder, 0700) < 0 && errno != EEXIST) || access(folder, W_OK | X_OK) < 0))
                r = negative_errno();
        if (r < 0)
                return error_set(error, r, "%s cannot be written: %m", folder);
        *ret_folder = TAKE_PTR(folder);
        return 0;
}

/* A file is checked against the build at each use, so a collision only costs a download. */
static char *path_of(const char *folder, const char *url) {
        char *path;
        return asprintf(&path, "%s/" FILE_PREFIX "%016" PRIx64, folder, hash_bytes(url, strlen(url), 0)) < 0
                       ? NULL
                       : path;
}

int cache_open(const char *folder, const char *url) {
        _cleanup_free_ char *path = folder ? path_of(folder, url) : NULL;
        int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
        if (fd < 0)
                return -ENOENT;

        (void) futimens(fd, NULL);
        return fd;
}

int cache_draft_init(CacheDraft *draft, const char *folder) {
        _cleanup_free_ char *path = NULL;
        if (folder && asprintf(&path, "%s/" FILE_PREFIX "XXXXXX", folder) < 0)
                return -ENOMEM;

        int fd = path ? mkostemp(path, O_CLOEXEC) : memfd_create("symbols", MFD_CLOEXEC);
        if (fd < 0)
                return negative_errno();
        *draft = (CacheDraft){ .fd = fd, .path = TAKE_PTR(path) };
        return 0;
}

void cache_draft_deinit(CacheDraft *draft) {
        if (draft->path)
                (void) unlink(draft->path);
        free(TAKE_PTR(draft->path));
        closep(&draft->fd);
}

static int compare_newest_first(const void *a, const void *b) {
        return CMP(((const Entry *) b)->used_sec, ((const Entry *) a)->used_sec);
}

static void trim(const char *folder) {
        _cleanup_(closedirp) DIR *dir = opendir(folder);
        ARRAY(Entry) entries = { 0 };
        uint64_t total_bytes = 0;
        if (!dir)
                return;

        for (const struct dirent *found; (found = readdir(dir));) {
                struct stat status;
                if (!startswith(found->d_name, FILE_PREFIX) ||
                    fstatat(dirfd(dir), found->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
                        continue;

                Entry entry = { .used_sec = status.st_mtime, .size_bytes = (uint64_t) status.st_size };
                (void) snprintf(entry.name, sizeof entry.name, "%s", found->d_name);
                if (ARRAY_APPEND(&entries, entry) < 0)
                        break;
        }

        ARRAY_SORT(&entries, compare_newest_first);
        ARRAY_FOREACH(entry, &entries) {
                total_bytes += entry->size_bytes;
                if (total_bytes > MAX_CACHE_BYTES)
                        (void) unlinkat(dirfd(dir), entry->name, 0);
        }
        ARRAY_DEINIT(&entries);
}

void cache_keep(const char *folder, const char *url, CacheDraft *draft) {
        _cleanup_free_ char *path = draft->path ? path_of(folder, url) : NULL;
        if (!path || rename(draft->path, path) < 0)
                return;
        free(TAKE_PTR(draft->path));
        trim(folder);
}

#include "daemon/symbols/file-loader.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base/hash.h"
#include "common/base/paths.h"
#include "common/base/quota.h"
#include "common/elf/debug-file.h"
#include "common/elf/vdso.h"
#include "common/lines/source-lines.h"

/* Reading such a file makes the daemon's peak, which memory that is already free should not add to. */
#define LARGE_FILE_BYTES (16 * MIB)

int file_cached_status(int fd, struct statx *ret) {
        return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                     STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, ret) < 0
                       ? negative_errno()
                       : 0;
}

bool file_was_rewritten(int fd, const struct statx *status) {
        struct statx now;
        return file_cached_status(fd, &now) < 0 || now.stx_size != status->stx_size ||
               now.stx_mtime.tv_sec != status->stx_mtime.tv_sec ||
               now.stx_mtime.tv_nsec != status->stx_mtime.tv_nsec;
}

/* With the change time, which no user can set, a reused inode number is another file. */
static uint64_t identity_key(const struct statx *status, uint64_t seed) {
        const uint64_t identity[] = {
                status->stx_dev_major,
                status->stx_dev_minor,
                status->stx_ino,
                status->stx_size,
                (uint64_t) status->stx_mtime.tv_sec,
                status->stx_mtime.tv_nsec,
                (uint64_t) status->stx_ctime.tv_sec,
                status->stx_ctime.tv_nsec,
        };
        return hash_bytes(identity, sizeof identity, seed);
}

/* The debug file is part of it: one root's must not name another root's processes. */
static int alias_key(const ElfFile *file, const ElfFile *debug_file, uint64_t *ret) {
        const ElfFile *const files[] = { file, debug_file };
        uint64_t key = hash_seed();

        FOREACH_ARRAY(each, files, debug_file ? 2 : 1) {
                struct statx status;
                int r = file_cached_status((*each)->fd, &status);
                if (r < 0)
                        return r;
                key = identity_key(&status, key);
        }
        *ret = key;
        return 0;
}

static int get_binary(BinaryCache *cache, const LoadRequest *request, const Quota *quota, ElfFile *file,
                      ElfFile *debug_file, Binary **ret) {
        uint64_t alias;
        int r = alias_key(file, debug_file, &alias);
        if (r < 0 || (*ret = binary_cache_get(cache, alias)))
                return r;

        _cleanup_(binary_unrefp) Binary *gathered = NULL;
        r = binary_gather(file, debug_file, request->readers, &gathered);
        if (r < 0 || quota->was_refused)
                return r;

        Binary *binary = binary_cache_get(cache, gathered->digest);
        if (!binary) {
                if (streq(request->path, VDSO_PATH) && gathered->stripped)
                        r = vdso_add_jump_targets(file, &gathered->symbols);
                if (r >= 0)
                        r = binary_build(gathered, file, debug_file);
                if (r < 0 || quota->was_refused)
                        return r;
                binary = binary_cache_share(cache, TAKE_PTR(gathered));
        }
        binary_cache_add_alias(cache, alias, binary);
        *ret = binary;
        return 0;
}

/* Copies of a file share no lines, as its digest does not cover them. The root decides which further files it
 * has. */
static uint64_t lines_key(ElfFile *file, ElfFile *debug_file, const Root *root) {
        uint64_t key;

        if ((!source_lines_exist(file) && !(debug_file && source_lines_exist(debug_file))) ||
            alias_key(file, debug_file, &key) < 0)
                return 0;
        return hash_u64(key, root ? root->key : 0) | 1;
}

static _printf_(1, 2) char *sentence(const char *format, ...) {
        char *text;
        va_list arguments;

        va_start(arguments, format);
        int length = vasprintf(&text, format, arguments);
        va_end(arguments);
        return length < 0 ? NULL : text;
}

static char *advise(const Binary *binary, const DebugFile *debug) {
        if (binary->damaged)
                return sentence("the file is damaged");
        if (!binary->stripped)
                return NULL;
        if (!debug->file && debug->rejected)
                return sentence("the debug file %s is damaged or from another build", debug->rejected);
        if (!debug->file && debug->wanted)
                return sentence("the file is stripped; install its debug file as %s", debug->wanted);
        return sentence(
                "the file is stripped, and names no debug file that has symbols; keep them in the build");
}

static LoadResult load_image(BinaryCache *cache, const LoadRequest *request, Quota *quota, int fd) {
        uint64_t alias = identity_key(&request->status, hash_seed());
        Binary *binary = binary_cache_get(cache, alias);

        if (!binary) {
                quota_impose(quota);
                int r = binary_load_image(fd, request->readers.files, &binary);
                quota_impose(NULL);
                if (r >= 0 && !quota->was_refused && !file_was_rewritten(fd, &request->status)) {
                        binary = binary_cache_share(cache, binary);
                        binary_cache_add_alias(cache, alias, binary);
                } else
                        binary_unref(TAKE_PTR(binary));
        }
        return (LoadResult){ .binary = binary,
                             .image_identity = request->readers.files->identify(fd),
                             .lacked_room = quota->was_refused };
}

static LoadResult load(BinaryCache *cache, const LoadRequest *request, Quota *quota) {
        _cleanup_close_ int fd = reopen_regular_file(request->path_fd);
        if (fd < 0) {
                errno = -fd;
                return (LoadResult){ .advice = sentence("the file could not be opened: %m") };
        }

        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        _cleanup_(debug_file_deinit) DebugFile debug = { 0 };
        Binary *binary = NULL;
        uint64_t key = 0;
        int r = elf_file_open(fd, &file);
        if (r == -ENOEXEC)
                return request->readers.files ? load_image(cache, request, quota, fd) : (LoadResult){ 0 };
        if (r == -EBADMSG)
                return (LoadResult){ .advice = sentence("the file is damaged") };
        if (r >= 0)
                r = debug_file_find(file, request->root ? request->root->fd : -1, request->path, &debug);
        if (r >= 0) {
                if (!streq(request->path, VDSO_PATH))
                        key = lines_key(file, debug.file, request->root);
                quota_impose(quota);
                r = get_binary(cache, request, quota, file, debug.file, &binary);
                quota_impose(NULL);
        }
        if (quota->was_refused)
                return (LoadResult){ .binary = binary_new_bare(file),
                                     .advice = sentence("its tables do not fit the daemon's MaxMemory"),
                                     .lacked_room = true };
        if (r < 0) {
                errno = -r;
                return (LoadResult){ .advice = sentence("the file could not be read: %m") };
        }

        if (file_was_rewritten(fd, &request->status)) {
                binary_cache_release(cache, binary);
                return (LoadResult){ .advice = sentence("the file was overwritten while it was read") };
        }
        return (LoadResult){ .binary = binary, .advice = advise(binary, &debug), .lines_key = key };
}

static bool grant(void *cache, size_t bytes) {
        return binary_cache_borrow(cache, bytes);
}

LoadResult file_load(BinaryCache *cache, const LoadRequest *request) {
        Quota quota = { .grant = grant, .userdata = cache };

        if (request->status.stx_size >= LARGE_FILE_BYTES)
                memory_give_back();

        LoadResult result = load(cache, request, &quota);

        binary_cache_repay(cache, quota.taken_bytes);
        return result;
}

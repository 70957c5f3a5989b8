#include "daemon/symbols/roots.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "daemon/base/procfs.h"

/* Less than it takes a thread to change its root and start a program there. */
#define KEY_LASTS_NS (200 * NS_PER_US)

void roots_deinit(Roots *roots) {
        id_map_deinit(&roots->by_key);
}

/* The mount tells apart namespaces that have the same folder for a root. 0 if the path leads nowhere. */
static uint64_t key_of(int dir_fd, const char *path) {
        struct statx status;
        if (statx(dir_fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status) < 0)
                return 0;

        const uint64_t identity[] = { status.stx_mnt_id, status.stx_dev_major, status.stx_dev_minor,
                                      status.stx_ino };
        return hash_bytes(identity, sizeof identity, hash_seed());
}

static uint64_t mount_of(int dir_fd, const char *path) {
        struct statx status;
        return statx(dir_fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) < 0
                       ? UINT64_MAX
                       : status.stx_mnt_id;
}

static Root *add_root(Roots *roots, uint32_t tid, uint64_t key) {
        const ProcPath link = proc_path(tid, "root");
        _cleanup_close_ int fd = open(link.text, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 || key_of(fd, "") != key)
                return NULL;

        char prefix[PATH_MAX];
        ssize_t length = readlink(link.text, prefix, sizeof prefix);
        size_t prefix_bytes = length > 1 ? (size_t) length : 0;

        _cleanup_free_ Root *root = calloc(1, sizeof *root + prefix_bytes + 1);
        if (!root || id_map_put(&roots->by_key, key, root) < 0)
                return NULL;

        root->key = key;
        root->mount_id = mount_of(fd, "");
        root->fd = TAKE_FD(fd);
        root->namespace_fd = open(proc_path(tid, "ns/mnt").text, O_RDONLY | O_CLOEXEC);
        memcpy(root->prefix, prefix, prefix_bytes);
        return TAKE_PTR(root);
}

/* A program that starts maps its libraries in one go, and they are heard of in one batch. */
static uint64_t key_of_thread(Roots *roots, uint32_t tid) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        if (tid != roots->last_tid || now_ns - roots->last_read_ns > KEY_LASTS_NS) {
                roots->last_key = key_of(AT_FDCWD, proc_path(tid, "root").text);
                roots->last_tid = tid;
                roots->last_read_ns = clock_now_ns(CLOCK_MONOTONIC);
        }
        return roots->last_key;
}

Root *roots_open(Roots *roots, uint32_t tid) {
        if (roots->own_key == 0) {
                roots->own_key = key_of(AT_FDCWD, "/");
                roots->own_mount_ids[0] = mount_of(AT_FDCWD, "/");
                roots->own_mount_ids[1] = mount_of(AT_FDCWD, "/proc/self/exe");
        }

        uint64_t key = key_of_thread(roots, tid);
        if (key == 0 || key == roots->own_key)
                return NULL;

        Root *root = id_map_get(&roots->by_key, key) ?: add_root(roots, tid, key);
        if (root)
                root->references++;
        return root;
}

void roots_release(Roots *roots, Root *root) {
        if (!root || --root->references > 0)
                return;
        id_map_remove(&roots->by_key, root->key);
        errands_close(roots->errands, root->fd);
        errands_close(roots->errands, root->namespace_fd);
        free(root);
}

bool roots_mount_is_permanent(const Roots *roots, const Root *root, uint64_t mount_id) {
        if (root)
                return mount_id == root->mount_id && !root->prefix[0];
        return mount_id == roots->own_mount_ids[0] || mount_id == roots->own_mount_ids[1];
}

const char *root_inner_path(const Root *root, const char *path) {
        const char *inner = root ? startswith(path, root->prefix) : NULL;
        return inner && inner[0] == '/' ? inner : path;
}

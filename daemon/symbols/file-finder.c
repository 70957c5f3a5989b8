#include "daemon/symbols/file-finder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "common/base/paths.h"
#include "daemon/symbols/file-loader.h"

#ifndef RESOLVE_CACHED
#define RESOLVE_CACHED 0x20
#endif

typedef struct Wanted {
        uint32_t tid;
        MappingReport report;
        const char *inner_path;
        int root_fd; /* -1 for our own root */
} Wanted;

/* These return a descriptor or -1. */
typedef int Way(const Wanted *wanted, struct statx *ret_status);

typedef struct Attempt {
        Errand errand;
        Way *way;
        Wanted wanted;
        int fd;
        struct statx status;
        char paths[];
} Attempt;

/* Takes `fd`, and leaves the status to be compared. */
static int regular_or_closed(int fd, struct statx *ret_status) {
        _cleanup_close_ int candidate = fd;
        if (candidate < 0 || file_cached_status(candidate, ret_status) < 0 || !S_ISREG(ret_status->stx_mode))
                return -1;
        return TAKE_FD(candidate);
}

static int if_same_inode(int candidate, const Wanted *wanted, struct statx *ret_status) {
        _cleanup_close_ int fd = regular_or_closed(candidate, ret_status);
        return fd >= 0 && ret_status->stx_ino == wanted->report.inode ? TAKE_FD(fd) : -1;
}

static bool is_on_device(const struct statx *status, const Wanted *wanted) {
        return makedev(status->stx_dev_major, status->stx_dev_minor) == wanted->report.device;
}

static int if_same_file(int candidate, const Wanted *wanted, struct statx *ret_status) {
        _cleanup_close_ int fd = if_same_inode(candidate, wanted, ret_status);
        return fd >= 0 && is_on_device(ret_status, wanted) ? TAKE_FD(fd) : -1;
}

static bool leads_to(const char *link, const char *path) {
        char target[PATH_MAX];
        ssize_t length = readlink(link, target, sizeof target - 1);

        target[MAX(length, 0)] = 0;
        procfs_strip_deleted(target);
        return endswith(target, path);
}

/* Neither of its ways takes the process's lock or asks a server. Before Linux 5.12 the first always fails. */
static int open_from_caches(const Wanted *wanted, struct statx *ret_status) {
        bool in_root = wanted->root_fd >= 0;
        struct open_how how = { .flags = O_PATH | O_CLOEXEC,
                                .resolve = RESOLVE_CACHED | RESOLVE_NO_SYMLINKS |
                                           (in_root ? RESOLVE_IN_ROOT : 0) };
        int fd = if_same_file((int) syscall(SYS_openat2, in_root ? wanted->root_fd : AT_FDCWD,
                                            wanted->inner_path, &how, sizeof how),
                              wanted, ret_status);

        const ProcPath program = proc_path(wanted->tid, "exe");
        if (fd < 0 && leads_to(program.text, wanted->inner_path))
                fd = if_same_file(open(program.text, O_PATH | O_CLOEXEC), wanted, ret_status);
        return fd;
}

/* By now something else may be mapped there. Under overlayfs and btrfs, a mapping and stat() give different
 * devices, and under overlayfs perhaps different inodes too; then the path has to do. */
static int open_by_address(const Wanted *wanted, struct statx *ret_status) {
        const MappingReport *report = &wanted->report;
        ProcPath link = proc_path(wanted->tid, "map_files/%" PRIx64 "-%" PRIx64, report->start, report->end);
        _cleanup_close_ int fd = regular_or_closed(open(link.text, O_PATH | O_CLOEXEC), ret_status);

        if (fd >= 0 && (ret_status->stx_ino == report->inode ||
                        (!is_on_device(ret_status, wanted) && leads_to(link.text, wanted->inner_path))))
                return TAKE_FD(fd);
        return -1;
}

static int open_by_path(const Wanted *wanted, struct statx *ret_status) {
        int fd = -1;

        if (wanted->root_fd >= 0)
                fd = if_same_inode(open_in_root(wanted->root_fd, wanted->inner_path, O_PATH), wanted,
                                   ret_status);
        if (fd < 0)
                fd = if_same_inode(open(proc_path(wanted->tid, "exe").text, O_PATH | O_CLOEXEC), wanted,
                                   ret_status);
        if (fd >= 0)
                return fd;

        /* If the process is gone, its root is unknown, and our own path must lead to the very same file. */
        fd = if_same_inode(open(wanted->report.path, O_PATH | O_CLOEXEC), wanted, ret_status);
        if (fd >= 0 && !is_on_device(ret_status, wanted) &&
            (wanted->root_fd >= 0 ||
             faccessat(AT_FDCWD, proc_path(wanted->tid, "root").text, F_OK, AT_EACCESS) < 0))
                closep(&fd);
        return fd;
}

static void run_attempt(Errand *errand) {
        Attempt *attempt = (Attempt *) errand;
        attempt->fd = attempt->way(&attempt->wanted, &attempt->status);
}

static void discard_attempt(Errand *errand) {
        Attempt *attempt = (Attempt *) errand;

        closep(&attempt->fd);
        closep(&attempt->wanted.root_fd);
        free(attempt);
}

static int try_on_errand(Errands *errands, Way *way, Obstacle obstacle, uint64_t id, const Wanted *wanted,
                         struct statx *ret_status) {
        size_t path_bytes = strlen(wanted->report.path) + 1, inner_bytes = strlen(wanted->inner_path) + 1;
        Attempt *attempt = malloc(sizeof *attempt + path_bytes + inner_bytes);
        if (!attempt)
                return -ENOENT;

        *attempt = (Attempt){ .errand = { .run = run_attempt, .discard = discard_attempt },
                              .way = way,
                              .wanted = *wanted,
                              .fd = -1 };
        attempt->wanted.report.path = memcpy(attempt->paths, wanted->report.path, path_bytes);
        attempt->wanted.inner_path = memcpy(attempt->paths + path_bytes, wanted->inner_path, inner_bytes);
        if (wanted->root_fd >= 0 &&
            (attempt->wanted.root_fd = fcntl(wanted->root_fd, F_DUPFD_CLOEXEC, 0)) < 0) {
                free(attempt);
                return -ENOENT;
        }

        int r = errands_run(errands, obstacle, id, &attempt->errand);
        if (r < 0)
                return r;

        int fd = TAKE_FD(attempt->fd);
        *ret_status = attempt->status;
        discard_attempt(&attempt->errand);
        return fd < 0 ? -ENOENT : fd;
}

int file_find(Errands *errands, const Root *root, const char *inner_path, uint32_t tid,
              const MappingReport *report, struct statx *ret_status) {
        const Wanted wanted = {
                .tid = tid, .report = *report, .inner_path = inner_path, .root_fd = root ? root->fd : -1
        };

        int fd = open_from_caches(&wanted, ret_status);
        if (fd >= 0)
                return fd;

        int by_address = try_on_errand(errands, open_by_address, OBSTACLE_THREAD, tid, &wanted, ret_status);
        if (by_address >= 0)
                return by_address;

        /* That needs a capability, and a mapping that has not been split since. */
        fd = try_on_errand(errands, open_by_path, OBSTACLE_DEVICE, report->device, &wanted, ret_status);
        return fd == -ENOENT ? by_address : fd;
}

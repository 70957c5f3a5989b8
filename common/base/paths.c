#include "common/base/paths.h"

#include <fcntl.h>
#include <ftw.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

/* The kernel gives up on ".." if anything is renamed meanwhile. */
#define MAX_ATTEMPTS 4

int open_in_root(int root_fd, const char *path, int flags) {
        struct open_how how = { .flags = (uint64_t) (flags | O_CLOEXEC),
                                .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

        for (int attempt = 1;; attempt++) {
                int fd = (int) syscall(SYS_openat2, root_fd, path, &how, sizeof how);
                if (fd >= 0)
                        return fd;
                if (errno != EAGAIN || attempt == MAX_ATTEMPTS)
                        return negative_errno();
        }
}

int reopen_regular_file(int path_fd) {
        struct stat status;
        if (fstat(path_fd, &status) < 0)
                return negative_errno();
        if (!S_ISREG(status.st_mode))
                return -EBADFD;

        /* O_NONBLOCK: a lease on the file would otherwise hold us up. */
        char link[32];
        (void) snprintf(link, sizeof link, "/proc/self/fd/%d", path_fd);
        int fd = open(link, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        return fd < 0 ? negative_errno() : fd;
}

/* Some of the kernel's files look regular, but act on being opened or read. */
static bool is_kernel_interface(int fd) {
        struct statfs status;
        return fstatfs(fd, &status) < 0 || status.f_type == PROC_SUPER_MAGIC ||
               status.f_type == SYSFS_MAGIC || status.f_type == TRACEFS_MAGIC ||
               status.f_type == DEBUGFS_MAGIC;
}

int reopen_plain_file(int path_fd) {
        return is_kernel_interface(path_fd) ? -EBADFD : reopen_regular_file(path_fd);
}

int open_plain_file(const char *path, int flags) {
        _cleanup_close_ int path_fd = open(path, flags | O_PATH | O_CLOEXEC);
        return path_fd < 0 ? negative_errno() : reopen_plain_file(path_fd);
}

int make_parent_folders(const char *path) {
        _cleanup_free_ char *parent = strdup(path);
        if (!parent)
                return -ENOMEM;

        for (char *slash = parent + strspn(parent, "/");
             (slash = strchr(slash, '/')) && slash[strspn(slash, "/")]; slash++) {
                *slash = 0;
                if (access(parent, F_OK) < 0 && mkdir(parent, 0755) < 0 && errno != EEXIST)
                        return negative_errno();
                *slash = '/';
        }
        return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
        (void) remove(path);
        return 0;
}

void remove_folder_tree(const char *path) {
        (void) nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *temporary_folder(void) {
        const char *folder = secure_getenv("TMPDIR");
        return folder && folder[0] ? folder : "/tmp";
}

char *path_join(const char *folder, const char *name) {
        char *path;
        return asprintf(&path, "%s%s%s", folder, endswith(folder, "/") ? "" : "/", name) < 0 ? NULL : path;
}

#include "ctl/cli/output-file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "common/base/hash.h"

#define FILE_MODE 0666
#define CREATE_FLAGS (O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC)

static int cannot_write(const char *path, int code, Error *error) {
        const char *remedy = abs(code) == ENOENT   ? "Create its folder, or choose another file with -o."
                             : abs(code) == EISDIR ? "Name a file with -o."
                                                   : "Choose another place with -o.";
        return error_set(error, code, "cannot write %s: %m. %s", path ? path : "in the working folder",
                         remedy);
}

/* The file behind any symbolic link, so that the link stays. */
static char *resolve_target(const char *path) {
        char *target = realpath(path, NULL);
        return target ? target : strdup(path);
}

static char *temporary_path(const char *target) {
        _cleanup_free_ char *copy = strdup(target);
        char *path;
        uint64_t tag = hash_u64((uint64_t) getpid(), hash_seed());
        return copy && asprintf(&path, "%s/.tracectl-%016" PRIx64, dirname(copy), tag) >= 0 ? path : NULL;
}

static int open_unnamed(const char *path) {
        _cleanup_free_ char *target = resolve_target(path);
        _cleanup_free_ char *temporary = target ? temporary_path(target) : NULL;
        if (!temporary)
                return -ENOMEM;

        int fd = open(dirname(target), O_TMPFILE | O_RDWR | O_CLOEXEC, FILE_MODE);
        if (fd < 0 && errno == EOPNOTSUPP && (fd = open(temporary, CREATE_FLAGS, FILE_MODE)) >= 0)
                (void) unlink(temporary);
        return fd < 0 ? negative_errno() : fd;
}

/* Such a path may lead to a regular file, but one that somebody holds open. */
static bool names_descriptor(const char *path) {
        return startswith(path, "/dev/fd/") || startswith(path, "/proc/self/fd/") ||
               streq(path, "/dev/stderr");
}

/* Returns a descriptor. */
static int open_path(const char *path, bool *ret_in_place) {
        struct stat status;

        *ret_in_place = false;
        if (stat(path, &status) < 0)
                return errno == ENOENT && !endswith(path, "/") ? open_unnamed(path) : negative_errno();
        if (S_ISREG(status.st_mode) && !names_descriptor(path))
                return access(path, W_OK) < 0 ? negative_errno() : open_unnamed(path);

        *ret_in_place = true;
        int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
        return fd < 0 ? negative_errno() : fd;
}

int output_file_open(const char *path, Error *error, OutputFile *ret) {
        OutputFile file = { .is_stdout = path && (streq(path, "-") || streq(path, "/dev/stdout")) };

        if (file.is_stdout) {
                file.in_place = true;
                file.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
                if (file.fd < 0)
                        return cannot_write("to standard output", errno, error);
        } else {
                file.fd = path ? open_path(path, &file.in_place) : open_unnamed("./unnamed");
                if (file.fd < 0)
                        return cannot_write(path, file.fd, error);
        }
        *ret = file;
        return 0;
}

void output_file_deinit(OutputFile *file) {
        closep(&file->fd);
}

/* For file systems that can't give a name to an open file. */
static int copy_to(int fd, const char *path) {
        int copy_fd = open(path, CREATE_FLAGS, FILE_MODE);
        if (copy_fd < 0)
                return negative_errno();

        off_t offset = 0;
        ssize_t copied;
        do
                copied = sendfile(copy_fd, fd, &offset, GIB);
        while (copied > 0);

        int r = copied < 0 ? negative_errno() : 0;
        return close(copy_fd) < 0 ? negative_errno() : r;
}

static int put_in_place(int fd, const char *temporary, const char *target) {
        char own_path[32];
        struct stat old;

        (void) snprintf(own_path, sizeof own_path, "/proc/self/fd/%d", fd);
        int r = linkat(AT_FDCWD, own_path, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) < 0
                        ? copy_to(fd, temporary)
                        : 0;
        if (r == 0 && stat(target, &old) == 0)
                (void) chmod(temporary, old.st_mode & FILE_MODE);
        if (r == 0 && rename(temporary, target) < 0)
                r = negative_errno();
        if (r < 0)
                (void) unlink(temporary);
        return r;
}

int output_file_commit(OutputFile *file, const char *path, Error *error) {
        if (file->in_place)
                return 0;

        _cleanup_free_ char *target = resolve_target(path);
        _cleanup_free_ char *temporary = target ? temporary_path(target) : NULL;
        if (!temporary)
                return -ENOMEM;

        /* A signal must not leave the temporary name behind. */
        sigset_t all, before;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, &before);
        int r = put_in_place(file->fd, temporary, target);
        sigprocmask(SIG_SETMASK, &before, NULL);
        return r < 0 ? cannot_write(path, r, error) : 0;
}

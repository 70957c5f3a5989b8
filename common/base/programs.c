#include "common/base/programs.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>

#include "build-config.h"
#include "common/base/io.h"

/* The folders are relative to the running program, so that an installed tree can be moved. */
static int find(const char *const paths[2], const char *name, Error *error, char **ret_path) {
        char own_folder[PATH_MAX];

        ssize_t length = readlink("/proc/self/exe", own_folder, sizeof own_folder - 1);
        if (length < 0)
                return error_set(error, errno,
                                 "cannot find %s, because /proc/self/exe cannot be read: %m. Mount /proc.",
                                 name);
        own_folder[length] = 0;
        char *slash = strrchr(own_folder, '/');
        if (slash)
                *slash = 0;

        FOREACH_ARRAY(relative, paths, 2) {
                char *path;
                if (asprintf(&path, "%s/%s", own_folder, *relative) < 0)
                        return -ENOMEM;
                if (access(path, X_OK) == 0) {
                        *ret_path = path;
                        return 0;
                }
                free(path);
        }
        return error_set(error, -ENOENT,
                         "%s is neither in %s nor where it installs. Build or install all of nettraced.",
                         name, own_folder);
}

int find_program(const char *name, Error *error, char **ret_path) {
        char installed[PATH_MAX];

        (void) snprintf(installed, sizeof installed, PROGRAM_FOLDERS_RELATIVE "%s", name);
        return find((const char *const[]){ name, installed }, name, error, ret_path);
}

static int spawn(const char *path, const char *name, int socket_fd, pid_t *ret_pid) {
        _cleanup_(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
        _cleanup_(posix_spawnattr_destroy) posix_spawnattr_t attributes;
        int code;

        (void) posix_spawn_file_actions_init(&actions);
        (void) posix_spawnattr_init(&attributes);
        if ((code = posix_spawn_file_actions_adddup2(&actions, socket_fd, HELPER_SOCKET_FD)) ||
            (code = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK)))
                return -code;
        return -posix_spawn(ret_pid, path, &actions, &attributes, (char *[]){ (char *) name, NULL },
                            (char *[]){ NULL });
}

int start_helper(const char *name, Error *error, pid_t *ret_pid) {
        _cleanup_free_ char *path = NULL;
        int pair[2], r = find_program(name, error, &path);
        if (r < 0)
                return r;
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
                return negative_errno();

        _cleanup_close_ int ours = pair[0], theirs = pair[1];
        r = spawn(path, name, theirs, ret_pid);
        return r < 0 ? error_set(error, r, "cannot start %s: %m.", path) : TAKE_FD(ours);
}

void volunteer_for_oom(void) {
        static const char most[] = "1000";
        _cleanup_close_ int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
        if (fd >= 0)
                (void) write_all(fd, most, sizeof most - 1);
}

int find_view_page(Error *error, char **ret_path) {
        return find((const char *const[]){ "ctl/view/page", DATA_FOLDER_RELATIVE "view" },
                    "the page of `tracectl view`", error, ret_path);
}

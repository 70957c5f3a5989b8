#include "common/base/programs.h"

#include <limits.h>
#include <stdio.h>

#include "build-config.h"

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

int find_view_page(Error *error, char **ret_path) {
        return find((const char *const[]){ "ctl/view/page", DATA_FOLDER_RELATIVE "view" },
                    "the page of `tracectl view`", error, ret_path);
}

#include "common/base/programs.h"

#include <limits.h>
#include <stdio.h>

#include "build-config.h"

int find_program(const char *name, Error *error, char **ret_path) {
        /* Relative to the running program, so that an installed tree can be moved. */
        static const char *const folders[] = { "", PROGRAM_FOLDERS_RELATIVE };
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

        FOREACH_ARRAY(folder, folders, ELEMENTSOF(folders)) {
                char *path;
                if (asprintf(&path, "%s/%s%s", own_folder, *folder, name) < 0)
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

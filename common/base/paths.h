/* Paths, those that an untrusted process chose above all. Functions that open return a descriptor or -errno.
 */
#pragma once

#include "common/base/macro.h"

/* Resolves the path as if `root_fd` were the root: no link and no ".." leads out of it. */
int open_in_root(int root_fd, const char *path, int flags);

/* Turns an O_PATH descriptor into one for reading. A FIFO or a device gives -EBADFD and is never opened. */
int reopen_regular_file(int path_fd);

/* The same, but it refuses the files of /proc and /sys too. `flags` is 0 or O_NOFOLLOW. */
int reopen_plain_file(int path_fd);
int open_plain_file(const char *path, int flags);

/* The caller frees it. NULL if memory ran out. */
char *path_join(const char *folder, const char *name);

/* Like `mkdir -p` on all but the last part. */
int make_parent_folders(const char *path);

/* Like `rm -rf`: follows no link, and leaves what it can't remove. */
void remove_folder_tree(const char *path);

/* $TMPDIR, or /tmp. */
const char *temporary_folder(void);

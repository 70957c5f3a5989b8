/* Sources that are named by paths: files, pipes, `-` and store folders. */
#pragma once

#include <sys/stat.h>

#include "convert/read/sources/sources.h"

/* The caller deinits the sources, whatever the result. */
int files_init(Sources *sources, char *const *paths, size_t path_count, int64_t now_ns, Error *error);

/* Whether that file is one of the inputs. `path` is NULL if it is not known. */
bool files_include(const Sources *sources, const char *path, const struct stat *file);

/* One chunk of a store, so that damage costs only a part of it. The descriptor stays the caller's.
 * One that cannot be read at all gives a warning and -ENOMSG. */
int files_init_chunk(Sources *sources, const char *name, int fd, Error *error);

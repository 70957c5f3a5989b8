/* Whole reads and writes on descriptors. */
#pragma once

#include <dirent.h>
#include <stdio.h>

#include "common/base/buffer.h"

DEFINE_CLEANUP(DIR *, closedir)
DEFINE_CLEANUP(FILE *, fclose)

/* Also waits for a non-blocking descriptor. */
int write_all(int fd, const void *data, size_t size);

/* Appends what is left to read. More than `max_bytes` is -EFBIG. */
int read_all(int fd, size_t max_bytes, Buffer *buffer);

/* A file's content with a NUL after it; the caller frees it. */
int read_text_file(int dir_fd, const char *path, size_t max_bytes, char **ret_text);

/* In one step, and only once the content is on the disk. It uses PATH.new meanwhile. */
int replace_file(const char *path, const void *data, size_t size);

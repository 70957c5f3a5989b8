/* Turns an open file into a binary, by way of the cache, and says what it lacks. */
#pragma once

#include <sys/stat.h>

#include "daemon/symbols/binary-cache.h"
#include "daemon/symbols/roots.h"

/* The request owns nothing. */
typedef struct LoadRequest {
        int path_fd;
        struct statx status; /* if the file has changed since, there is no binary */
        const Root *root;    /* NULL for our own */
        const char *path;
        FileReaders readers;
} LoadRequest;

/* The caller owns these, and any may be NULL. */
typedef struct LoadResult {
        Binary *binary;
        char *advice;
        char *image_identity; /* from a runtime */
        uint64_t lines_key;   /* 0 if neither it nor its debug file has source lines */
        bool lacked_room;     /* the binary is bare */
} LoadResult;

/* Slow: for a worker thread. */
LoadResult file_load(BinaryCache *cache, const LoadRequest *request);

/* From the kernel's cache, so that a hung server can't block the caller. */
int file_cached_status(int fd, struct statx *ret);

/* Whether the content may have changed since the status was taken. Deleting a file does not change it. */
bool file_was_rewritten(int fd, const struct statx *status);

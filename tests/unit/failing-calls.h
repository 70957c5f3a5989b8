/* Makes the calls that can fail do so, by their number. The test links with --wrap for each of them. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "common/base/macro.h"

/* Calls are counted from 1; those from `first` to `last` fail. */
static struct {
        atomic_uint count;
        unsigned first, last;
} failing;

static inline bool call_fails(int code) {
        unsigned number = ++failing.count;
        if (number < failing.first || number > failing.last)
                return false;
        errno = code;
        return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define WRAP(type, name, parameters, arguments, code, failure)               \
        type __real_##name parameters;                                       \
        type __wrap_##name parameters;                                       \
        type __wrap_##name parameters {                                      \
                return call_fails(code) ? failure : __real_##name arguments; \
        }

// clang-format off
WRAP(void *, malloc, (size_t size), (size), ENOMEM, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), ENOMEM, NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), ENOMEM, NULL)
WRAP(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size), ENOMEM, NULL)
WRAP(char *, strdup, (const char *text), (text), ENOMEM, NULL)
WRAP(ZSTD_CCtx *, ZSTD_createCCtx, (void), (), ENOMEM, NULL)
WRAP(ZSTD_DCtx *, ZSTD_createDCtx, (void), (), ENOMEM, NULL)
WRAP(size_t, ZSTD_compressStream2, (ZSTD_CCtx *context, ZSTD_outBuffer *out, ZSTD_inBuffer *in, ZSTD_EndDirective end),
     (context, out, in, end), ENOMEM, SIZE_MAX)
WRAP(size_t, ZSTD_decompressStream, (ZSTD_DCtx *context, ZSTD_outBuffer *out, ZSTD_inBuffer *in),
     (context, out, in), ENOMEM, (size_t) -ZSTD_error_memory_allocation)
WRAP(int, pthread_create, (pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *data),
     (thread, attributes, run, data), EAGAIN, EAGAIN)
WRAP(int, openat64, (int dir_fd, const char *name, int flags, mode_t mode), (dir_fd, name, flags, mode), EMFILE, -1)
WRAP(ssize_t, read, (int fd, void *data, size_t size), (fd, data, size), EIO, -1)
/* As on a full disk, a part is written first. */
WRAP(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size), ENOSPC,
     (__real_write(fd, data, size / 2), errno = ENOSPC, -1))
WRAP(int, ftruncate64, (int fd, off_t size), (fd, size), EIO, -1)
WRAP(int, fsync, (int fd), (fd), EIO, -1)
WRAP(int, fdatasync, (int fd), (fd), EIO, -1)
WRAP(int, renameat, (int from_fd, const char *from, int to_fd, const char *to), (from_fd, from, to_fd, to), EIO, -1)
WRAP(int, unlinkat, (int dir_fd, const char *name, int flags), (dir_fd, name, flags), EIO, -1)
// clang-format on
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)

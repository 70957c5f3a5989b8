/* Small helpers for ownership and arithmetic that every module uses. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _printf_(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define FOREACH_ARRAY(item, items, count)                                                        \
        for (__typeof__((items)[0]) *item = (items), *item##_end = item ? item + (count) : NULL; \
             item != item##_end; item++)

#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort(). */
#define CMP(a, b) (((a) > (b)) - ((a) < (b)))

#define KIB ((size_t) 1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* Moves a value out of a variable that has a cleanup attribute. */
#define TAKE_GENERIC(variable, empty)                     \
        ({                                                \
                __typeof__(variable) taken_ = (variable); \
                (variable) = (empty);                     \
                taken_;                                   \
        })
#define TAKE_PTR(pointer) TAKE_GENERIC(pointer, NULL)
#define TAKE_FD(fd) TAKE_GENERIC(fd, -1)
#define TAKE_STRUCT(value) TAKE_GENERIC(value, (__typeof__(value)){ 0 })

#define SWAP(a, b)                            \
        do {                                  \
                __typeof__(a) swapped_ = (a); \
                (a) = (b);                    \
                (b) = swapped_;               \
        } while (0)

/* Defines FUNCTIONp, for use in _cleanup_(). */
#define DEFINE_CLEANUP(type, function)                 \
        static inline void function##p(type *object) { \
                if (*object)                           \
                        function(*object);             \
        }

static inline void freep(void *pointer) {
        free(*(void **) pointer);
}

static inline void closep(int *fd) {
        if (*fd >= 0) {
                int saved_errno = errno;
                close(*fd);
                errno = saved_errno;
        }
        *fd = -1;
}

#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)

/* -errno, in a form that the compiler and the analyzer know to be negative. */
static inline int negative_errno(void) {
        int error = -errno;
        return error < 0 ? error : -EIO;
}

static inline bool streq(const char *a, const char *b) {
        return strcmp(a, b) == 0;
}

/* Returns what follows the prefix, or NULL. */
static inline const char *startswith(const char *text, const char *prefix) {
        size_t length = strlen(prefix);
        return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline bool endswith(const char *text, const char *suffix) {
        size_t text_length = strlen(text), suffix_length = strlen(suffix);
        return text_length >= suffix_length && streq(text + text_length - suffix_length, suffix);
}

/* Growable arrays of any type. A zeroed array is empty; its owner frees `items`. */
#pragma once

#include "common/base/macro.h"

#define ARRAY(type)              \
        struct {                 \
                type *items;     \
                size_t count;    \
                size_t capacity; \
        }

int array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_bytes);

/* Makes room for `needed` items in all. Returns 0 or -ENOMEM. */
#define ARRAY_RESERVE(array, needed)                                         \
        ((array)->items && (needed) <= (array)->capacity                     \
                 ? 0                                                         \
                 : array_grow(&(array)->items, &(array)->capacity, (needed), \
                              sizeof(__typeof__(*(array)->items))))

/* Returns 0 or -ENOMEM. */
#define ARRAY_APPEND(array, ...)                      \
        (ARRAY_RESERVE(array, (array)->count + 1) < 0 \
                 ? -ENOMEM                            \
                 : ((array)->items[(array)->count++] = (__VA_ARGS__), 0))

#define ARRAY_FOREACH(item, array) FOREACH_ARRAY(item, (array)->items, (array)->count)

#define ARRAY_SORT(array, compare)                                                                     \
        ((array)->count > 1                                                                            \
                 ? qsort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), compare) \
                 : (void) 0)

#define ARRAY_DEINIT(array) (free(TAKE_PTR((array)->items)), (array)->count = (array)->capacity = 0)

/* Gives back the room that is not in use. */
#define ARRAY_SHRINK(array) \
        array_shrink(&(array)->items, &(array)->capacity, (array)->count, sizeof(__typeof__(*(array)->items)))
void array_shrink(void *items_pointer, size_t *capacity, size_t count, size_t item_bytes);

/* For items sorted by a leading uint64_t: how many have that key at or below `key`. */
#define ARRAY_COUNT_AT_OR_BELOW(array, key) \
        array_count_at_or_below((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), key)

static inline size_t array_count_at_or_below(const void *items, size_t count, size_t item_bytes,
                                             uint64_t key) {
        size_t low = 0, high = count;
        while (low < high) {
                size_t middle = low + (high - low) / 2;
                if (*(const uint64_t *) ((const char *) items + middle * item_bytes) <= key)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

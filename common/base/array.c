#include "common/base/array.h"

#include "common/base/quota.h"

#define MIN_CAPACITY 8
/* Smaller arrays come and go, and a quota would count each of them for good. */
#define MIN_CHARGED_BYTES (64 * KIB)

int array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_bytes) {
        void **items = items_pointer;
        size_t grown = MAX(*capacity + *capacity / 2, (size_t) MIN_CAPACITY);
        grown = MAX(grown, needed);

        size_t bytes;
        if (__builtin_mul_overflow(grown, item_bytes, &bytes) ||
            (bytes >= MIN_CHARGED_BYTES && !quota_take(bytes - *capacity * item_bytes)))
                return -ENOMEM;

        void *moved = reallocarray(*items, grown, item_bytes);
        if (!moved)
                return -ENOMEM;
        *items = moved;
        *capacity = grown;
        return 0;
}

void array_shrink(void *items_pointer, size_t *capacity, size_t count, size_t item_bytes) {
        void **items = items_pointer;
        if (count == 0 || count == *capacity)
                return;

        void *moved = reallocarray(*items, count, item_bytes);
        if (moved) {
                *items = moved;
                *capacity = count;
        }
}

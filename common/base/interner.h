/* Gives each distinct run of bytes a number: 0, 1, 2… in order of first sight. A zeroed interner is empty.
 * It keeps a copy of each key, aligned to 8 bytes and followed by a NUL. */
#pragma once

#include "common/base/array.h"
#include "common/base/buffer.h"
#include "common/base/cursor.h"

typedef struct InternerKey {
        size_t offset;
        uint32_t size;
        uint32_t hash;
} InternerKey;

typedef struct Interner {
        Buffer bytes;
        ARRAY(InternerKey) keys;
        uint32_t *slots; /* id + 1 below some bits of the hash, or 0 */
        size_t slot_count;
        uint64_t seed;
} Interner;

void interner_deinit(Interner *interner);
void interner_clear(Interner *interner);

/* Gives back all that interner_get() does not need. Nothing can be put or found afterwards. */
void interner_freeze(Interner *interner);

/* Returns 1 if the key is new, 0 if it was known. The key must not point into the interner. */
int interner_put(Interner *interner, const void *key, size_t size, uint32_t *ret_id);
bool interner_find(const Interner *interner, const void *key, size_t size, uint32_t *ret_id);

static inline size_t interner_count(const Interner *interner) {
        return interner->keys.count;
}

/* Valid until the next put. */
static inline Bytes interner_get(const Interner *interner, uint32_t id) {
        const InternerKey *key = &interner->keys.items[id];
        return (Bytes){ interner->bytes.data + key->offset, key->size };
}

static inline const char *interner_get_text(const Interner *interner, uint32_t id) {
        return (const char *) interner_get(interner, id).data;
}

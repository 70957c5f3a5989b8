#include "common/base/interner.h"

#include "common/base/hash.h"

#define MIN_SLOTS 64
#define KEY_ALIGNMENT 8

void interner_deinit(Interner *interner) {
        buffer_deinit(&interner->bytes);
        free(interner->keys.items);
        free(interner->slots);
        *interner = (Interner){ 0 };
}

void interner_clear(Interner *interner) {
        if (interner->keys.count > 0)
                memset(interner->slots, 0, interner->slot_count * sizeof *interner->slots);
        interner->keys.count = 0;
        buffer_clear(&interner->bytes);
}

void interner_freeze(Interner *interner) {
        free(TAKE_PTR(interner->slots));
        interner->slot_count = 0;
        ARRAY_SHRINK(&interner->keys);
        array_shrink(&interner->bytes.data, &interner->bytes.capacity, interner->bytes.size, 1);
}

/* The bits that no id needs hold the rest of the hash, so that few other keys have to be fetched. */
static uint32_t make_slot(size_t slot_count, uint32_t hash, size_t id_plus_one) {
        return (uint32_t) ((hash & ~(slot_count - 1)) | id_plus_one);
}

static uint32_t id_in(const Interner *interner, uint32_t slot) {
        return (uint32_t) (slot & (interner->slot_count - 1)) - 1;
}

static uint32_t *find_slot(const Interner *interner, const void *key, size_t size, uint32_t hash) {
        size_t mask = interner->slot_count - 1;
        for (size_t slot = hash & mask;; slot = (slot + 1) & mask) {
                uint32_t *found = &interner->slots[slot];
                if (*found == 0)
                        return found;
                if ((*found ^ hash) & ~mask)
                        continue;

                const InternerKey *known = &interner->keys.items[id_in(interner, *found)];
                if (known->hash == hash && known->size == size &&
                    (size == 0 || memcmp(interner->bytes.data + known->offset, key, size) == 0))
                        return found;
        }
}

static int grow(Interner *interner) {
        size_t slot_count = MAX(interner->slot_count * 2, (size_t) MIN_SLOTS);
        uint32_t *slots = calloc(slot_count, sizeof *slots);
        if (!slots)
                return -ENOMEM;

        for (size_t id = 0; id < interner->keys.count; id++) {
                size_t slot = interner->keys.items[id].hash & (slot_count - 1);
                while (slots[slot] != 0)
                        slot = (slot + 1) & (slot_count - 1);
                slots[slot] = make_slot(slot_count, interner->keys.items[id].hash, id + 1);
        }
        free(interner->slots);
        interner->slots = slots;
        interner->slot_count = slot_count;
        interner->seed = hash_seed();
        return 0;
}

int interner_put(Interner *interner, const void *key, size_t size, uint32_t *ret_id) {
        if (size > INT32_MAX || interner->keys.count >= INT32_MAX)
                return -E2BIG;
        if (interner->keys.count * 2 >= interner->slot_count && grow(interner) < 0)
                return -ENOMEM;

        uint32_t hash = (uint32_t) hash_bytes(key, size, interner->seed);
        uint32_t *slot = find_slot(interner, key, size, hash);
        if (*slot != 0) {
                *ret_id = id_in(interner, *slot);
                return 0;
        }

        size_t padded = (size / KEY_ALIGNMENT + 1) * KEY_ALIGNMENT;
        uint8_t *room = buffer_reserve(&interner->bytes, padded);
        if (!room || ARRAY_APPEND(&interner->keys, (InternerKey){ .offset = interner->bytes.size,
                                                                  .size = (uint32_t) size,
                                                                  .hash = hash }) < 0)
                return -ENOMEM;

        memset(room + padded - KEY_ALIGNMENT, 0, KEY_ALIGNMENT);
        if (size > 0)
                memcpy(room, key, size);
        interner->bytes.size += padded;
        *slot = make_slot(interner->slot_count, hash, interner->keys.count);
        *ret_id = id_in(interner, *slot);
        return 1;
}

bool interner_find(const Interner *interner, const void *key, size_t size, uint32_t *ret_id) {
        if (interner->keys.count == 0)
                return false;

        uint32_t slot = *find_slot(interner, key, size, (uint32_t) hash_bytes(key, size, interner->seed));
        if (slot != 0)
                *ret_id = id_in(interner, slot);
        return slot != 0;
}

#include "common/base/id-map.h"

#include "common/base/hash.h"

_Static_assert(sizeof(void *) == sizeof(uint64_t), "pointers and numbers share a slot");

#define MIN_CAPACITY 8

void id_map_deinit(IdMap *map) {
        free(map->entries);
        *map = (IdMap){ 0 };
}

void id_map_clear(IdMap *map) {
        if (map->count > 0)
                memset(map->entries, 0, map->capacity * sizeof *map->entries);
        map->count = 0;
}

static size_t home_slot(const IdMap *map, uint64_t key) {
        return hash_u64(key, map->seed) & (map->capacity - 1);
}

/* The key's entry, or the empty one where it would go. */
static IdMapEntry *find(const IdMap *map, uint64_t key) {
        size_t slot = home_slot(map, key);
        while (map->entries[slot].number != 0 && map->entries[slot].key != key)
                slot = (slot + 1) & (map->capacity - 1);
        return &map->entries[slot];
}

static int grow(IdMap *map) {
        IdMap grown = {
                .capacity = MAX(map->capacity * 2, (size_t) MIN_CAPACITY),
                .count = map->count,
                .seed = hash_seed(),
        };
        grown.entries = calloc(grown.capacity, sizeof *grown.entries);
        if (!grown.entries)
                return -ENOMEM;

        ID_MAP_FOREACH(entry, map)
                *find(&grown, entry->key) = *entry;
        free(map->entries);
        *map = grown;
        return 0;
}

int id_map_put_number(IdMap *map, uint64_t key, uint64_t number) {
        if (number == 0) {
                id_map_remove(map, key);
                return 0;
        }
        if (map->count * 4 >= map->capacity * 3 && id_map_get_number(map, key) == 0 && grow(map) < 0)
                return -ENOMEM;

        IdMapEntry *entry = find(map, key);
        map->count += entry->number == 0;
        *entry = (IdMapEntry){ .key = key, .number = number };
        return 0;
}

int id_map_put(IdMap *map, uint64_t key, void *pointer) {
        return id_map_put_number(map, key, (uintptr_t) pointer);
}

uint64_t id_map_get_number(const IdMap *map, uint64_t key) {
        return map->count > 0 ? find(map, key)->number : 0;
}

void *id_map_get(const IdMap *map, uint64_t key) {
        return map->count > 0 ? find(map, key)->pointer : NULL;
}

void id_map_prefetch(const IdMap *map, uint64_t key) {
        if (map->count > 0)
                __builtin_prefetch(&map->entries[home_slot(map, key)]);
}

void *id_map_remove(IdMap *map, uint64_t key) {
        IdMapEntry *entry = map->count > 0 ? find(map, key) : NULL;
        if (!entry || entry->number == 0)
                return NULL;

        /* Later entries of the run move up, so that no tombstone is needed. */
        void *removed = entry->pointer;
        size_t mask = map->capacity - 1, hole = (size_t) (entry - map->entries);
        for (size_t slot = (hole + 1) & mask; map->entries[slot].number != 0; slot = (slot + 1) & mask) {
                size_t distance_from_home = (slot - home_slot(map, map->entries[slot].key)) & mask;
                if (distance_from_home >= ((slot - hole) & mask)) {
                        map->entries[hole] = map->entries[slot];
                        hole = slot;
                }
        }
        map->entries[hole] = (IdMapEntry){ 0 };
        map->count--;
        return removed;
}

IdMapEntry *id_map_next(const IdMap *map, const IdMapEntry *previous) {
        for (size_t slot = previous ? (size_t) (previous - map->entries) + 1 : 0; slot < map->capacity;
             slot++)
                if (map->entries[slot].number != 0)
                        return &map->entries[slot];
        return NULL;
}

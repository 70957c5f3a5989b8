/* A hash map from 64-bit keys to pointers or to integers. A zeroed map is empty. It does not own its values.
 * Zero (or NULL) is not a value: it means that the key is absent. */
#pragma once

#include "common/base/macro.h"

typedef struct IdMapEntry {
        uint64_t key;
        union {
                uint64_t number;
                void *pointer;
        };
} IdMapEntry;

typedef struct IdMap {
        IdMapEntry *entries;
        size_t capacity; /* a power of two, or 0 */
        size_t count;
        uint64_t seed;
} IdMap;

void id_map_deinit(IdMap *map);
void id_map_clear(IdMap *map);

/* These replace an earlier value. */
int id_map_put_number(IdMap *map, uint64_t key, uint64_t number);
int id_map_put(IdMap *map, uint64_t key, void *pointer);

uint64_t id_map_get_number(const IdMap *map, uint64_t key);
void *id_map_get(const IdMap *map, uint64_t key);

/* Begins to fetch the key's entry, so that the lookups of several keys wait for memory side by side. */
void id_map_prefetch(const IdMap *map, uint64_t key);

/* Returns the pointer that was there, if any. */
void *id_map_remove(IdMap *map, uint64_t key);

/* The entry after `previous` (NULL for the first), in no particular order. */
IdMapEntry *id_map_next(const IdMap *map, const IdMapEntry *previous);

/* Keys must not be added or removed inside the loop. */
#define ID_MAP_FOREACH(entry, map) \
        for (IdMapEntry *entry = id_map_next(map, NULL); entry; entry = id_map_next(map, entry))

/* Keeps loaded binaries after their last process has gone, so that a program that runs again and again is
 * read once. A zeroed cache is empty. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/symbols/binary.h"

typedef struct BinaryCache {
        IdMap entries;
        uint64_t uses;
} BinaryCache;

void binary_cache_deinit(BinaryCache *cache);

/* Returns a new reference, or NULL. */
Binary *binary_cache_get(BinaryCache *cache, uint64_t key);

/* Takes its own reference, and makes room by dropping binaries that nothing else holds. */
void binary_cache_put(BinaryCache *cache, uint64_t key, Binary *binary);

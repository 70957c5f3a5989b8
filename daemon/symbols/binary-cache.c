#include "daemon/symbols/binary-cache.h"

/* For binaries that no process maps. A compiler's tool chain fits. */
#define MAX_UNUSED_BYTES (24 * MIB)
#define MAX_UNUSED_COUNT 1024

typedef struct CacheEntry {
        Binary *binary;
        uint64_t last_use;
} CacheEntry;

static void entry_free(CacheEntry *entry) {
        if (entry)
                binary_unref(entry->binary);
        free(entry);
}

void binary_cache_deinit(BinaryCache *cache) {
        ID_MAP_FOREACH(slot, &cache->entries)
                entry_free(slot->pointer);
        id_map_deinit(&cache->entries);
}

Binary *binary_cache_get(BinaryCache *cache, uint64_t key) {
        CacheEntry *entry = id_map_get(&cache->entries, key);
        if (!entry)
                return NULL;

        entry->last_use = ++cache->uses;
        return binary_ref(entry->binary);
}

/* Returns false once the cache is within its bounds. */
static bool drop_least_recently_used(BinaryCache *cache) {
        size_t unused_bytes = 0, unused_count = 0;
        uint64_t oldest_key = 0, oldest_use = UINT64_MAX;

        ID_MAP_FOREACH(slot, &cache->entries) {
                const CacheEntry *entry = slot->pointer;
                if (entry->binary->references > 1)
                        continue;

                unused_bytes += binary_memory_bytes(entry->binary);
                unused_count++;
                if (entry->last_use < oldest_use) {
                        oldest_use = entry->last_use;
                        oldest_key = slot->key;
                }
        }
        if (unused_bytes <= MAX_UNUSED_BYTES && unused_count <= MAX_UNUSED_COUNT)
                return false;

        entry_free(id_map_remove(&cache->entries, oldest_key));
        return true;
}

void binary_cache_put(BinaryCache *cache, uint64_t key, Binary *binary) {
        entry_free(id_map_remove(&cache->entries, key));

        CacheEntry *entry = malloc(sizeof *entry);
        if (!entry || id_map_put(&cache->entries, key, entry) < 0) {
                free(entry); /* it is only a cache */
                return;
        }
        *entry = (CacheEntry){ binary_ref(binary), ++cache->uses };
        while (drop_least_recently_used(cache))
                ;
}

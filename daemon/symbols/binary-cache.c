#include "daemon/symbols/binary-cache.h"

#include <pthread.h>

#include "common/base/id-map.h"

/* For binaries that no process maps. A compiler's tool chain fits. */
#define MAX_UNUSED_BYTES (24 * MIB)
#define MAX_UNUSED_PART 4 /* of the budget for binaries */
#define MAX_UNUSED_COUNT 512
#define MAX_ALIASES 4096

typedef struct CacheEntry {
        Binary *binary;
        size_t memory_bytes;
        uint64_t last_use;
} CacheEntry;

struct BinaryCache {
        pthread_mutex_t mutex;
        MemoryBudget *budget;
        IdMap entries, digest_by_alias;
        uint64_t uses;
};

static void entry_free(BinaryCache *cache, CacheEntry *entry) {
        if (!entry)
                return;
        binary_cache_repay(cache, entry->memory_bytes);
        binary_unref(entry->binary);
        free(entry);
}

int binary_cache_new(MemoryBudget *budget, BinaryCache **ret) {
        BinaryCache *cache = malloc(sizeof *cache);
        if (!cache)
                return -ENOMEM;

        *cache = (BinaryCache){ .mutex = PTHREAD_MUTEX_INITIALIZER, .budget = budget };
        *ret = cache;
        return 0;
}

void binary_cache_free(BinaryCache *cache) {
        if (!cache)
                return;
        ID_MAP_FOREACH(slot, &cache->entries)
                entry_free(cache, slot->pointer);
        id_map_deinit(&cache->entries);
        id_map_deinit(&cache->digest_by_alias);
        free(cache);
}

Binary *binary_cache_get(BinaryCache *cache, uint64_t key) {
        pthread_mutex_lock(&cache->mutex);
        CacheEntry *entry =
                id_map_get(&cache->entries, id_map_get_number(&cache->digest_by_alias, key) ?: key);
        Binary *binary = entry ? binary_ref(entry->binary) : NULL;
        pthread_mutex_unlock(&cache->mutex);
        return binary;
}

/* Running out of memory is no failure: it is only a cache. */
static void add_entry(BinaryCache *cache, Binary *binary) {
        CacheEntry *entry = malloc(sizeof *entry);

        if (!entry || id_map_put(&cache->entries, binary->digest, entry) < 0) {
                free(entry);
                return;
        }
        *entry = (CacheEntry){ .binary = binary_ref(binary), .memory_bytes = binary_memory_bytes(binary) };
        memory_budget_charge(cache->budget, MEMORY_BINARIES, (ssize_t) entry->memory_bytes);
}

Binary *binary_cache_share(BinaryCache *cache, Binary *binary) {
        pthread_mutex_lock(&cache->mutex);
        CacheEntry *entry = id_map_get(&cache->entries, binary->digest);
        Binary *earlier = entry ? binary_ref(entry->binary) : NULL;
        if (!earlier)
                add_entry(cache, binary);
        pthread_mutex_unlock(&cache->mutex);

        if (earlier)
                binary_unref(binary);
        return earlier ?: binary;
}

void binary_cache_add_alias(BinaryCache *cache, uint64_t key, const Binary *binary) {
        pthread_mutex_lock(&cache->mutex);
        if (cache->digest_by_alias.count >= MAX_ALIASES)
                id_map_clear(&cache->digest_by_alias);
        if (binary->digest != 0)
                (void) id_map_put_number(&cache->digest_by_alias, key, binary->digest);
        pthread_mutex_unlock(&cache->mutex);
}

/* Returns false once the unused are within their bounds. */
static bool drop_least_recently_used(BinaryCache *cache, size_t max_unused_bytes) {
        size_t unused_bytes = 0, unused_count = 0;
        uint64_t oldest_key = 0, oldest_use = UINT64_MAX;

        ID_MAP_FOREACH(slot, &cache->entries) {
                const CacheEntry *entry = slot->pointer;
                if (entry->binary->references > 1)
                        continue;

                unused_bytes += entry->memory_bytes;
                unused_count++;
                if (entry->last_use < oldest_use) {
                        oldest_use = entry->last_use;
                        oldest_key = slot->key;
                }
        }
        if (unused_bytes <= max_unused_bytes && unused_count <= MAX_UNUSED_COUNT)
                return false;

        entry_free(cache, id_map_remove(&cache->entries, oldest_key));
        return true;
}

bool binary_cache_borrow(BinaryCache *cache, size_t bytes) {
        if (bytes > memory_budget_limit(cache->budget, MEMORY_BINARIES))
                return false;

        bool taken;
        pthread_mutex_lock(&cache->mutex);
        while (!(taken = memory_budget_take(cache->budget, MEMORY_BINARIES, bytes)) &&
               drop_least_recently_used(cache, 0))
                ;
        pthread_mutex_unlock(&cache->mutex);
        return taken;
}

void binary_cache_repay(BinaryCache *cache, size_t bytes) {
        memory_budget_charge(cache->budget, MEMORY_BINARIES, -(ssize_t) bytes);
}

void binary_cache_release(BinaryCache *cache, Binary *binary) {
        if (!binary)
                return;

        size_t max_unused_bytes =
                MIN(MAX_UNUSED_BYTES, memory_budget_limit(cache->budget, MEMORY_BINARIES) / MAX_UNUSED_PART);
        pthread_mutex_lock(&cache->mutex);
        CacheEntry *entry = id_map_get(&cache->entries, binary->digest);
        if (entry) /* one that can't stay anyway must not push out the others first */
                entry->last_use = entry->memory_bytes > max_unused_bytes ? 0 : ++cache->uses;
        bool falls_unused = binary->references == 2;
        binary_unref(binary);
        while (falls_unused && drop_least_recently_used(cache, max_unused_bytes))
                ;
        pthread_mutex_unlock(&cache->mutex);
}

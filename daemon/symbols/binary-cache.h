/* Shares binaries between copies of a file, and keeps them after their last process has gone, so that a
 * program that runs again and again is read once. Any thread may use it. */
#pragma once

#include "daemon/base/memory-budget.h"
#include "daemon/symbols/binary.h"

typedef struct BinaryCache BinaryCache;

/* It charges the budget, which must outlive it, for the binaries that it has. */
int binary_cache_new(MemoryBudget *budget, BinaryCache **ret);
void binary_cache_free(BinaryCache *cache);

/* By its digest or by an alias. Returns a new reference, or NULL. */
Binary *binary_cache_get(BinaryCache *cache, uint64_t key);

/* Takes the reference, and returns one to the binary that the cache has with that digest. */
Binary *binary_cache_share(BinaryCache *cache, Binary *binary);

/* Another key, which is cheaper to come by than the digest. It may be forgotten. */
void binary_cache_add_alias(BinaryCache *cache, uint64_t key, const Binary *binary);

/* Charges the budget for a load, dropping unused binaries to make room. Returns false if there is none. */
bool binary_cache_borrow(BinaryCache *cache, size_t bytes);
void binary_cache_repay(BinaryCache *cache, size_t bytes);

/* Drops a reference, and then the binaries that have been unused longest, if there are too many. */
void binary_cache_release(BinaryCache *cache, Binary *binary);

#include "common/base/hash.h"

#include <sys/auxv.h>
#include <xxhash.h>

uint64_t hash_seed(void) {
        /* The kernel's random bytes also seed the stack protector, so only a digest of them is used. */
        const void *random_bytes = (const void *) getauxval(AT_RANDOM);
        return random_bytes ? XXH3_64bits(random_bytes, 16) : 0;
}

uint64_t hash_bytes(const void *data, size_t size, uint64_t seed) {
        return XXH3_64bits_withSeed(data, size, seed);
}

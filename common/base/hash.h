/* Hashing for tables whose keys come from untrusted input: seeded anew in each process. */
#pragma once

#include "common/base/macro.h"

uint64_t hash_seed(void);
uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);

static inline uint64_t hash_u64(uint64_t value, uint64_t seed) {
        __uint128_t product = (__uint128_t) (value ^ seed) * 0x9e3779b97f4a7c15ULL;
        return (uint64_t) product ^ (uint64_t) (product >> 64);
}

/* What every unit test includes: cmocka, and random numbers that a seed repeats. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* It has a private struct with the name of one of ours. */
#define SourceLocation CmockaSourceLocation
#include <cmocka.h>
#undef SourceLocation

static inline uint64_t random_next(uint64_t *state) {
        *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
        return *state ^ (*state >> 29);
}

static inline uint32_t random_below(uint64_t *state, uint32_t bound) {
        return (uint32_t) ((random_next(state) >> 32) % bound);
}

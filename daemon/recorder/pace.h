/* When to read the memory of a process or a cgroup again. Times are counted in rounds, a second apart.
 *
 * Memory changes as its process runs, so one that was heard of, or has changed, is read in the next round.
 * The kernel may also take pages from one that sleeps, and a short run may have no sample. So the others are
 * read ever more rarely, the small ones most so. */
#pragma once

#include "common/base/macro.h"

/* A change by no more than this part, or than so many bytes, is not stored. */
#define PACE_TOLERANCE 128
#define PACE_TOLERANCE_BYTES ((uint64_t) (64 * KIB))
/* One that sleeps is read about once for each so many bytes and round. */
#define PACE_BYTES (512 * MIB)
#define PACE_MIN_REST 2
#define PACE_MAX_REST 300

typedef struct Pace {
        uint64_t bytes; /* as stored */
        uint32_t due, rest;
} Pace;

/* It is due in the next round, whatever else is. */
static inline void pace_stir(Pace *pace) {
        pace->due = pace->rest = 0;
}

static inline bool pace_is_stirred(const Pace *pace) {
        return pace->due == 0;
}

static inline uint32_t pace_longest_rest(uint64_t bytes) {
        return (uint32_t) MIN(MAX(PACE_BYTES / (bytes + 1), (uint64_t) PACE_MIN_REST),
                              (uint64_t) PACE_MAX_REST);
}

/* Takes a reading. Returns whether `bytes` has changed. */
static inline bool pace_note(Pace *pace, uint32_t round, uint64_t bytes) {
        uint64_t less = MIN(bytes, pace->bytes), more = MAX(bytes, pace->bytes);

        if (more - less > (less == 0 ? 0 : MAX(pace->bytes / PACE_TOLERANCE, PACE_TOLERANCE_BYTES))) {
                *pace = (Pace){ .bytes = bytes };
                return true;
        }
        pace->rest = MIN(MAX(pace->rest * 4, (uint32_t) PACE_MIN_REST), pace_longest_rest(bytes));
        pace->due = round + pace->rest;
        return false;
}

/* Keeps a bounded rate of one process's weighted samples. Each that is kept also weighs for those that were
 * not, so every sum stays right on average. Set `seed` in a zeroed struct. */
#pragma once

#include "common/base/macro.h"

typedef struct Thinning {
        uint64_t seed, draw_count;
        int64_t latest_ns;
        double debt; /* the samples that were kept beyond the rate */
} Thinning;

/* Returns the weight with which the sample is to be kept, or 0. */
uint64_t thinning_weigh(Thinning *thinning, uint64_t size_bytes, int64_t time_ns, double kept_per_sec);

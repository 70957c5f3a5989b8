/* Decides how far sampling must slow down for the daemon to keep within MaxCPU. Plain data and arithmetic. */
#pragma once

#include "common/base/macro.h"

/* Running totals, at one moment. */
typedef struct CpuUse {
        int64_t time_ns;
        int64_t total_ns;
        int64_t sampling_ns; /* the part of the total that goes with the rate */
} CpuUse;

typedef struct Governor {
        CpuUse last;
        unsigned slowdown; /* what the sampling period is multiplied by; at least 1 */
} Governor;

static inline unsigned slowed_frequency(unsigned frequency, unsigned slowdown) {
        return MAX((frequency + slowdown / 2) / slowdown, 1);
}

/* `budget_cpus` is the time that may be used in each unit of time. Returns whether the slowdown has changed.
 */
bool governor_update(Governor *governor, CpuUse use, double budget_cpus, unsigned max_slowdown);

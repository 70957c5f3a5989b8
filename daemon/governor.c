#include "daemon/governor.h"

#include "common/base/clock.h"

/* Long enough to hold a few flushes. */
#define WINDOW_NS (2500 * NS_PER_MS)
/* It aims below the budget, so that the rate does not change with every ripple. */
#define AIMED_SHARE 0.8
/* When starting processes or reading files takes all of the budget, having no samples would save little. */
#define LEAST_SAMPLING_SHARE 0.25
/* A few samples say little about what many will cost. */
#define MAX_SPEEDUP 4

bool governor_update(Governor *governor, CpuUse use, double budget_cpus, unsigned max_slowdown) {
        const CpuUse last = governor->last;
        if (use.time_ns - last.time_ns < WINDOW_NS)
                return false;
        governor->last = use;

        double budget_ns = budget_cpus * (double) (use.time_ns - last.time_ns);
        double total_ns = (double) (use.total_ns - last.total_ns),
               sampling_ns = (double) (use.sampling_ns - last.sampling_ns);
        double allowed_ns =
                MAX(AIMED_SHARE * budget_ns - (total_ns - sampling_ns), LEAST_SAMPLING_SHARE * budget_ns);
        unsigned before = governor->slowdown;
        unsigned needed = (unsigned) MIN(before * sampling_ns / allowed_ns + 1, max_slowdown);

        if (needed > before && total_ns > budget_ns)
                governor->slowdown = needed;
        else if (needed < before)
                governor->slowdown = MAX(needed, before / MAX_SPEEDUP);
        return governor->slowdown != before;
}

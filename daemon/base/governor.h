/* Decides what the daemon gives up to keep within MaxCPU. Plain data and arithmetic.
 *
 * What it uses less than its budget is saved, up to a limit, and pays for bursts. The lower the savings, the
 * more is given up. */
#pragma once

#include "common/base/macro.h"

/* Running totals, at one moment. */
typedef struct CpuUse {
        int64_t time_ns;
        int64_t total_ns;
        int64_t sampling_ns;      /* the part of the total that goes with the rate */
        int64_t lines_ns;         /* for source lines; no part of the total */
        uint64_t brief_processes; /* that came and went with no sample */
} CpuUse;

typedef enum Shedding {
        SHED_PROMPTNESS = 1 << 0, /* new processes are looked at in longer batches */
        SHED_READING = 1 << 1,    /* no further file is read, and programs' events are refused */
        SHED_WAITS = 1 << 2,
        SHED_ALL = 1 << 3, /* every record is counted as lost */
} Shedding;

/* What one of them means to the user, as a clause. */
const char *shedding_describe(Shedding what);

typedef struct Governor {
        unsigned slowdown; /* what the sampling period is multiplied by; at least 1 */
        Shedding shedding;

        CpuUse last, window;
        double saved_sec; /* of the budget; it can be negative */
        double spare_sec; /* what the full savings had no room for; it alone pays for lines */
        unsigned windows_over, updates_over;
        bool is_storm;
        double rest_owed_sec;
        int64_t rest_deadline_ns;
        int64_t pardoned_ns; /* when a debt was last cut down; 0 for never */
} Governor;

static inline unsigned slowed_frequency(unsigned frequency, unsigned slowdown) {
        return MAX((frequency + slowdown / 2) / slowdown, 1);
}

/* With full savings. */
Governor governor_make(CpuUse use);
void governor_refill(Governor *governor);

/* For a new recording, which has the full rate, and counts all but the total afresh. */
void governor_restart(Governor *governor, CpuUse use);

/* The CPU time that source lines may take now. */
int64_t governor_spare_ns(const Governor *governor, double budget_cpus);

/* To be called about once a second. `budget_cpus` is the time that may be used in each unit of time. */
void governor_update(Governor *governor, CpuUse use, double budget_cpus, unsigned max_slowdown);

/* Finds the CPU time that clocks on threads give no samples for: each thread's last part of a period, time in
 * the kernel where that may not be sampled, and processes that lost their clocks to a set-user-id program.
 * A zeroed one has found none. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/base/loss.h"
#include "daemon/perf/perf-stream.h"
#include "daemon/records/record.h"

/* Less is within the error of sampling. */
#define MIN_UNSAMPLED_PERIODS 3

typedef struct Escapee {
        uint32_t pid;
        int64_t since_ns;
        int64_t cpu_ns; /* the most that it and its descendants have shown */
        bool is_counted;
} Escapee;

typedef struct UnsampledTime {
        int64_t explained_ns; /* by samples and by losses; the owner adds its own */
        int64_t clocks_ns, escaped_ns;
        int64_t measured_ns;
        ARRAY(Escapee) escapees;
        uint64_t new_escapees;
        IdMap exec_ns_by_pid; /* since the last measuring */
} UnsampledTime;

void unsampled_time_deinit(UnsampledTime *time);

/* Sees each side-band record of a thread's own event. */
void unsampled_time_observe(UnsampledTime *time, const CapturedRecord *record);

/* To be called before a drain. Unless it is `urgent`, it does so the more seldom the more clocks there are.
 */
void unsampled_time_measure(UnsampledTime *time, const PerfStream *samples, bool urgent);

/* After the drain: how many more periods are missing; and a record for each process that has escaped, whose
 * time can be had only while it lives. */
LossCount unsampled_time_take(UnsampledTime *time, int64_t period_ns);

/* How much wall time a process's CPU time takes, as it waits for a CPU or for its cgroup's quota. A zeroed
 * pace has seen nothing. */
#pragma once

#include "common/base/macro.h"

typedef struct CpuPace {
        int64_t read_ns;
        uint64_t run_ns, delay_ns; /* of its threads, as of then */
        double extra;              /* delay for each unit of CPU time */
} CpuPace;

/* Returns the wall time. Now and then it reads a file for each thread. */
int64_t cpu_pace_stretch(CpuPace *pace, uint32_t pid, int64_t cpu_ns);

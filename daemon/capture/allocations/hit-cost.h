/* Measures what one hit of a probe costs on this machine, which varies tenfold with the CPU, the kernel and
 * the hypervisor. */
#pragma once

#include "daemon/capture/allocations/process-files.h"

typedef struct HitCosts {
        int64_t stepped_ns; /* an entry whose instruction is run as a single step: two traps */
        int64_t plain_ns;   /* any other entry, or a return: one */
} HitCosts;

/* For a moment it probes two functions of the daemon's own allocator, with the entry program. It may take a
 * tenth of a second. */
int hit_cost_measure(int attach_type, int program_fd, AllocatorCache *cache, HitCosts *ret);

/* Measures what one hit of a probe costs on this machine, which varies tenfold with the CPU, the kernel and
 * the hypervisor. */
#pragma once

#include "daemon/capture/allocations/process-files.h"

/* For a moment it probes the daemon's own free(), with the entry program. It may take a tenth of a second. */
int hit_cost_measure(int attach_type, int program_fd, AllocatorCache *cache, int64_t *ret_ns);

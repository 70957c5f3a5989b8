/* Takes the place of daemon/base/cpus.c: the host has $REPLAY_CPUS CPUs. They are this machine's own, over
 * and over, so whatever the daemon opens or scans for each CPU is really there. */

#include <sched.h>

#include "daemon/base/cpus.h"

int cpus_count_possible(unsigned *ret) {
        unsigned long count = strtoul(getenv("REPLAY_CPUS") ?: "0", NULL, 10);

        *ret = (unsigned) MAX(count, (unsigned long) sysconf(_SC_NPROCESSORS_CONF));
        return 0;
}

int cpus_list_online(CpuList *cpus) {
        unsigned long count = strtoul(getenv("REPLAY_CPUS") ?: "1", NULL, 10);
        cpu_set_t usable;

        if (sched_getaffinity(0, sizeof usable, &usable) < 0)
                return negative_errno();
        for (unsigned cpu = 0; cpus->count < count; cpu = (cpu + 1) % CPU_SETSIZE)
                if (CPU_ISSET(cpu, &usable) && ARRAY_APPEND(cpus, cpu) < 0)
                        return -ENOMEM;
        return 0;
}

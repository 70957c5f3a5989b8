/* Notices a CPU that has come online. One that was offline for a moment, as in a suspend, has lost its events
 * too. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/base/cpus.h"

/* Zeroed, it knows no CPU. */
typedef struct CpuWatch {
        CpuList known;
        bool knows_all; /* that there can be */
        IdMap life_by_cpu;
        size_t turn;
} CpuWatch;

void cpu_watch_deinit(CpuWatch *watch);

/* It knows the CPUs as they are now. */
CpuWatch cpu_watch_make(void);

/* On a big host, it looks at only some of the known CPUs in each call. */
bool cpu_watch_has_news(CpuWatch *watch);

/* A shared library. Its exported function calls a local one, whose name -DLOCAL_NAME sets. */

#include "workload.h"

#ifndef LOCAL_NAME
#define LOCAL_NAME plugin_local
#endif

void plugin_run(uint64_t cpu_ns);

PROFILED static void LOCAL_NAME(uint64_t cpu_ns) {
        spin(cpu_ns);
}

void plugin_run(uint64_t cpu_ns) {
        LOCAL_NAME(cpu_ns);
}

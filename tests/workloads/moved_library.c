/* A library for mover.c. */

#include "workload.h"

void plugin_run(uint64_t cpu_ns);
void plugin_leaf(uint64_t unused);

PROFILED static void plugin_local(uint64_t cpu_ns) {
        spin(cpu_ns);
}

void plugin_run(uint64_t cpu_ns) {
        plugin_local(cpu_ns);
        __asm__ volatile("");
}

/* It needs nothing else of the library. */
void plugin_leaf(uint64_t unused) {
        spin_steps(1000);
}

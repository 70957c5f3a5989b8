/* Serves its requests in phase_a and phase_b by turns. */

#include "workload.h"

PROFILED static void phase_a(uint64_t cpu_ns) {
        spin(cpu_ns);
}

PROFILED static void phase_b(uint64_t cpu_ns) {
        spin(cpu_ns);
}

int main(void) {
        uint64_t cpu_ns = 0;

        for (unsigned served = 0; await_request(&cpu_ns); served++)
                if (served % 2 == 0)
                        phase_a(cpu_ns);
                else
                        phase_b(cpu_ns);
        return 0;
}

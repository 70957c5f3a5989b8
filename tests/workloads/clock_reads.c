/* Spends its time in the vDSO's clock_gettime. */

#include "workload.h"

#define READS_BETWEEN_CHECKS 20000

int main(void) {
        uint64_t cpu_ns = 0;
        struct timespec now;

        while (await_request(&cpu_ns))
                for (uint64_t deadline_ns = thread_cpu_ns() + cpu_ns; thread_cpu_ns() < deadline_ns;)
                        for (int i = 0; i < READS_BETWEEN_CHECKS; i++)
                                clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
        return 0;
}

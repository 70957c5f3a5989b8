/* A library that spins with the frame-pointer register cleared, as optimised code may. Only unwind rules lead
 * to its caller. */

#include "workload.h"

void spin_with_no_chain(int cpu_ms);

void spin_with_no_chain(int cpu_ms) {
#if defined(__x86_64__)
        __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
#else
        __asm__ volatile("mov x29, xzr" ::: "x29");
#endif
        spin((uint64_t) cpu_ms * NS_PER_MS);
}

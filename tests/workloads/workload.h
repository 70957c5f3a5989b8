/* What the workloads share. Each prints "ready", reads a number of CPU milliseconds from standard input,
 * spends them, and starts over, until its input ends. Time is counted on the thread's CPU clock, so a
 * busy machine changes no share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A function that shows in a profile under its own name: not inlined, cloned or merged with a twin. */
#if defined(__clang__)
#define PROFILED __attribute__((noinline))
#else
#define PROFILED __attribute__((noipa))
#endif

#define NS_PER_MS UINT64_C(1000000)

/* Enough that reading the clock, which is a system call, takes well under 1% of the time. */
#define STEPS_BETWEEN_CLOCK_READS 1000000

static inline uint64_t thread_cpu_ns(void) {
        struct timespec now;

        if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) < 0)
                abort();
        return (uint64_t) now.tv_sec * 1000 * NS_PER_MS + (uint64_t) now.tv_nsec;
}

/* A hypervisor can stop a CPU for a tenth of a second, in which the thread's clock runs and no tick fires.
 * So the time between two readings counts for this much at most. */
#define LONGEST_STEP_NS (5 * NS_PER_MS)

typedef struct Budget {
        uint64_t left_ns, read_ns;
} Budget;

__attribute__((always_inline)) static inline bool budget_lasts(Budget *budget) {
        uint64_t now_ns = thread_cpu_ns(), step_ns = budget->read_ns ? now_ns - budget->read_ns : 0;

        step_ns = step_ns < LONGEST_STEP_NS ? step_ns : LONGEST_STEP_NS;
        budget->left_ns -= step_ns < budget->left_ns ? step_ns : budget->left_ns;
        budget->read_ns = now_ns;
        return budget->left_ns > 0;
}

/* Inlined, so that the time is the caller's own. */
__attribute__((always_inline)) static inline void spin_steps(unsigned steps) {
        uint64_t state = 1;

        for (unsigned i = 0; i < steps; i++) {
                state = state * 3 + 1;
                __asm__ volatile("" : "+r"(state));
        }
}

__attribute__((always_inline)) static inline void spin(uint64_t cpu_ns) {
        for (Budget budget = { .left_ns = cpu_ns }; budget_lasts(&budget);)
                spin_steps(STEPS_BETWEEN_CLOCK_READS);
}

static inline bool await_request(uint64_t *ret_cpu_ns) {
        char line[32];

        if (puts("ready") == EOF || fflush(stdout) == EOF || !fgets(line, sizeof line, stdin))
                return false;

        *ret_cpu_ns = strtoull(line, NULL, 10) * NS_PER_MS;
        return true;
}

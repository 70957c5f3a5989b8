/* short_threads: spends each request in threads that live for under a millisecond, one after another. */

#include <pthread.h>

#include "workload.h"

/* Lives of one length could fall in step with the sampling. */
#define LEAST_LIFE_NS (NS_PER_MS / 2)
#define LIFE_SPREAD_NS (NS_PER_MS / 4)

PROFILED static void *run_errand(void *life_ns) {
        while (thread_cpu_ns() < *(uint64_t *) life_ns)
                spin_steps(STEPS_BETWEEN_CLOCK_READS / 50);
        return NULL;
}

int main(void) {
        for (uint64_t cpu_ns = 0; await_request(&cpu_ns);)
                for (uint64_t spent_ns = 0; spent_ns < cpu_ns;) {
                        uint64_t life_ns = LEAST_LIFE_NS + (uint64_t) lrand48() % LIFE_SPREAD_NS;
                        pthread_t thread;
                        if (pthread_create(&thread, NULL, run_errand, &life_ns) != 0 ||
                            pthread_join(thread, NULL) != 0)
                                abort();
                        spent_ns += life_ns;
                }
        return 0;
}

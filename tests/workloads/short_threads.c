/* short_threads: spends each request in threads that live for a millisecond, one after another. */

#include <pthread.h>

#include "workload.h"

PROFILED static void *run_errand(void *unused) {
        while (thread_cpu_ns() < NS_PER_MS)
                spin_steps(STEPS_BETWEEN_CLOCK_READS / 10);
        return unused;
}

int main(void) {
        for (uint64_t cpu_ns = 0; await_request(&cpu_ns);)
                for (uint64_t i = 0; i < cpu_ns / NS_PER_MS; i++) {
                        pthread_t thread;
                        if (pthread_create(&thread, NULL, run_errand, NULL) != 0 ||
                            pthread_join(thread, NULL) != 0)
                                abort();
                }
        return 0;
}

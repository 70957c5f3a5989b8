/* brief LOG [delete]: lives for 20 ms of CPU time, appends the nanoseconds that it worked to LOG, and deletes
 * its own file on request. */

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "workload.h"

#define LIFE_NS (20 * NS_PER_MS)

PROFILED static void brief_work(void) {
        while (thread_cpu_ns() < LIFE_NS)
                spin_steps(STEPS_BETWEEN_CLOCK_READS / 10);
}

PROFILED static uint64_t timed_work(void) {
        uint64_t before_ns = thread_cpu_ns();

        brief_work();
        return thread_cpu_ns() - before_ns;
}

int main(int argc, char **argv) {
        int log = argc > 1 ? open(argv[1], O_WRONLY | O_APPEND | O_CREAT, 0600) : -1;

        if (log < 0 || dprintf(log, "%" PRIu64 "\n", timed_work()) < 0)
                return 1;
        return argc > 2 && unlink(argv[0]) < 0;
}

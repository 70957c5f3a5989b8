/* For each request, maps and unmaps code at many addresses, then forks that many children, which exit at
 * once. */

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define MAPPINGS 10000

static void churn_mappings(void) {
        size_t page = (size_t) sysconf(_SC_PAGESIZE);
        char *area = mmap(NULL, 2 * page * MAPPINGS, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        for (size_t i = 0; i < MAPPINGS; i++) {
                if (area == MAP_FAILED || mprotect(area + 2 * page * i, page, PROT_READ | PROT_EXEC) < 0 ||
                    munmap(area + 2 * page * i, 2 * page) < 0)
                        abort();
                if (i % 100 == 0) /* slowly enough that no record is lost */
                        usleep(2000);
        }
}

int main(void) {
        uint64_t request = 0;

        while (await_request(&request)) {
                churn_mappings();
                for (uint64_t i = 0; i < request / NS_PER_MS; i++) {
                        pid_t child = fork();
                        if (child == 0)
                                _exit(0);
                        if (child < 0 || waitpid(child, NULL, 0) < 0)
                                abort();
                }
        }
        return 0;
}

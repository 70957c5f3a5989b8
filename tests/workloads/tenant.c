/* tenant [WORKERS]: holds as many MiB of its own as each request says. After the first, it forks that many
 * workers, which share those pages and sleep until it ends. */

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define MAX_BYTES ((size_t) 1 << 30)

static void fork_workers(unsigned long count, const int lifeline[2]) {
        for (unsigned long i = 0; i < count; i++) {
                pid_t pid = fork();
                if (pid < 0)
                        abort();
                if (pid == 0)
                        _exit(close(lifeline[1]) < 0 || read(lifeline[0], &(char){ 0 }, 1) != 0);
        }
}

int main(int argc, char **argv) {
        char *room = mmap(NULL, MAX_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        unsigned long workers = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
        uint64_t request = 0;
        int lifeline[2];

        if (room == MAP_FAILED || pipe(lifeline) < 0)
                abort();
        (void) madvise(room, MAX_BYTES, MADV_NOHUGEPAGE);
        while (await_request(&request)) {
                size_t bytes = request / NS_PER_MS << 20;
                if (bytes > MAX_BYTES || madvise(room + bytes, MAX_BYTES - bytes, MADV_DONTNEED) < 0)
                        abort();
                for (size_t at = 0; at < bytes; at += 4096)
                        room[at] = 1;
                fork_workers(workers, lifeline);
                workers = 0;
        }
        (void) close(lifeline[1]);
        while (wait(NULL) > 0)
                continue;
        return 0;
}

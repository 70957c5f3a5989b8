/* lock_holder FILE: a request of 0 reads the file through /proc/self/mem, which holds the lock on the
 * process's mappings for as long as the file's server takes, while another thread asks for that lock to
 * write. Other requests spin. */

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

static void *read_through_proc(void *address) {
        int fd = open("/proc/self/mem", O_RDONLY);
        char byte;

        if (fd < 0 || pread(fd, &byte, 1, (off_t) address) != 1 || close(fd) < 0)
                abort();
        return NULL;
}

static void contend(void *address) {
        pthread_t reader;

        if (pthread_create(&reader, NULL, read_through_proc, address) != 0)
                abort();
        while (pthread_tryjoin_np(reader, NULL) != 0)
                munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

PROFILED static void work_unlocked(uint64_t cpu_ns) {
        spin(cpu_ns);
}

int main(int argc, char **argv) {
        void *address = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, argc > 1 ? open(argv[1], O_RDONLY) : -1, 0);
        if (address == MAP_FAILED)
                return EXIT_FAILURE;

        for (uint64_t cpu_ns; await_request(&cpu_ns);) {
                if (cpu_ns == 0)
                        contend(address);
                else
                        work_unlocked(cpu_ns);
        }
        return 0;
}

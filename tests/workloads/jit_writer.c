/* A stand-in for a JIT: it runs a loop at the start of its only writable and executable mapping. The test
 * writes the perf map. With a path, it maps that file as runtimes do a jitdump. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

#define PAGE_BYTES 4096

/* Counts its argument down. */
#if defined(__x86_64__)
static const uint8_t loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 }; /* dec rdi; jnz; ret */
#else
static const uint32_t loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 }; /* subs x0, x0, 1; b.ne; ret */
#endif

int main(int argc, char **argv) {
        char *code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                          -1, 0);
        if (code == MAP_FAILED)
                abort();
        memcpy(code, loop, sizeof loop);
        __builtin___clear_cache(code, code + sizeof loop);
        if (argc > 1 && mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(argv[1], O_RDONLY),
                             0) == MAP_FAILED)
                abort();

        for (uint64_t cpu_ns; await_request(&cpu_ns);)
                for (uint64_t end_ns = thread_cpu_ns() + cpu_ns; thread_cpu_ns() < end_ns;)
                        ((void (*)(uint64_t)) code)(STEPS_BETWEEN_CLOCK_READS);
        return 0;
}

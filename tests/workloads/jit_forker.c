/* A JIT that forks: its child runs a loop that the parent generated, on request. With the argument `late`, it
 * forks only at the first request. Afterwards the parent names that address anew, as for other code. */
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define PAGE_BYTES 4096

/* Counts its argument down. */
#if defined(__x86_64__)
static const uint8_t loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 }; /* dec rdi; jnz; ret */
#else
static const uint32_t loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 }; /* subs x0, x0, 1; b.ne; ret */
#endif

static void name_code(const void *code, const char *name) {
        char path[32];

        (void) snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(path, "a");
        if (!map || fprintf(map, "%lx %zx %s\n", (unsigned long) code, sizeof loop, name) < 0 ||
            fclose(map) != 0)
                abort();
}

int main(int argc, char **argv) {
        char *code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                          -1, 0);
        if (code == MAP_FAILED)
                abort();
        memcpy(code, loop, sizeof loop);
        __builtin___clear_cache(code, code + sizeof loop);
        name_code(code, "inherited");

        uint64_t cpu_ns;
        bool is_late = argc > 1 && strcmp(argv[1], "late") == 0;
        if (is_late && !await_request(&cpu_ns))
                return 0;
        if (fork() > 0) {
                if (is_late && sleep(1) == 0)
                        name_code(code, "parents_own");
                return wait(NULL) < 0;
        }

        while (await_request(&cpu_ns))
                for (uint64_t end_ns = thread_cpu_ns() + cpu_ns; thread_cpu_ns() < end_ns;)
                        ((void (*)(uint64_t)) code)(STEPS_BETWEEN_CLOCK_READS);
        return 0;
}

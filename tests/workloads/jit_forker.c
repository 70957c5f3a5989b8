/* A JIT that forks: its child runs a loop that the parent generated, on request. With the argument `late`, it
 * forks only at the first request. Afterwards the parent names that address anew, as for other code. */
#include <sys/wait.h>
#include <unistd.h>

#include "jit.h"

static void name_code(const void *code, const char *name) {
        char path[32];

        (void) snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(path, "a");
        if (!map || fprintf(map, "%lx %zx %s\n", (unsigned long) code, sizeof loop, name) < 0 ||
            fclose(map) != 0)
                abort();
}

int main(int argc, char **argv) {
        char *code = generate_loop();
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

        run_on_request(code);
        return 0;
}

/* A stand-in for a JIT: it runs a loop at the start of its only writable and executable mapping. The test
 * writes the perf map. With a path, it maps that file as runtimes do a jitdump. */
#include <fcntl.h>

#include "jit.h"

int main(int argc, char **argv) {
        char *code = generate_loop();
        if (argc > 1 && mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(argv[1], O_RDONLY),
                             0) == MAP_FAILED)
                abort();

        run_on_request(code);
        return 0;
}

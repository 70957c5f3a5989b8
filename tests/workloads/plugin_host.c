/* Runs each request in the next of the libraries that it is given, which it loads in place of the last. Fails
 * unless they all come to the same address. */

#include <dlfcn.h>

#include "workload.h"

int main(int argc, char **argv) {
        void (*first)(uint64_t) = NULL;
        void *library = NULL;
        uint64_t cpu_ns = 0;

        for (int next = 1; await_request(&cpu_ns); next++) {
                if (next < argc) {
                        if (library)
                                dlclose(library);
                        library = dlopen(argv[next], RTLD_NOW);
                }

                void (*run)(uint64_t) = library ? dlsym(library, "plugin_run") : NULL;
                first = first ?: run;
                if (!run || run != first)
                        return EXIT_FAILURE;
                run(cpu_ns);
        }
        return 0;
}

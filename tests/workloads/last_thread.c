/* Its main thread exits at once. Another does the work, in a library that it loads at the first request. */

#include <dlfcn.h>
#include <pthread.h>

#include "workload.h"

static pthread_t main_thread;

PROFILED static void *outlive_main(void *library_path) {
        uint64_t cpu_ns = 0;

        pthread_join(main_thread, NULL);
        while (await_request(&cpu_ns)) {
                void (*run)(uint64_t) = dlsym(dlopen(library_path, RTLD_NOW), "plugin_run");
                run(cpu_ns);
        }
        exit(EXIT_SUCCESS);
}

int main(int argc, char **argv) {
        pthread_t thread;

        main_thread = pthread_self();
        if (argc != 2 || pthread_create(&thread, NULL, outlive_main, argv[1]) != 0)
                return EXIT_FAILURE;
        pthread_exit(NULL);
}

/* The benchmarks' workload: two busy threads, each 30 frames deep on one of 512 call paths. Each thread
 * spends the whole time of a request. With the argument "laps", a request is a number of laps of all paths.
 */

#include <pthread.h>
#include <string.h>

#include "workload.h"

#define THREADS 2
#define DEPTH 30
/* The innermost levels each go left or right, by one bit of the path's number. */
#define FORKS 9
#define PATHS (1U << FORKS)
/* With the saved registers, 30 frames come to about 3.4 KB of stack. */
#define FRAME_BYTES 96
#define LEAF_STEPS 20000

typedef struct Request {
        uint64_t cpu_ns;
        bool counts_laps;
} Request;

typedef void Step(unsigned levels_left, unsigned path);

static Step go_left, go_right;

PROFILED static void leaf(void) {
        /* gcc gives no frame to a function that needs no stack. */
        volatile unsigned steps = LEAF_STEPS;

        spin_steps(steps);
}

__attribute__((always_inline)) static inline void descend(unsigned levels_left, unsigned path) {
        char locals[FRAME_BYTES];

        __asm__ volatile("" : : "r"(locals) : "memory");
        if (levels_left == 0)
                leaf();
        else if (levels_left <= FORKS && (path >> (levels_left - 1) & 1U))
                go_right(levels_left - 1, path);
        else
                go_left(levels_left - 1, path);
}

PROFILED static void go_left(unsigned levels_left, unsigned path) {
        descend(levels_left, path);
}

PROFILED static void go_right(unsigned levels_left, unsigned path) {
        descend(levels_left, path);
}

PROFILED static void *walk_paths(void *userdata) {
        const Request *request = userdata;
        uint64_t deadline_ns = thread_cpu_ns() + request->cpu_ns, laps = request->cpu_ns / NS_PER_MS;

        while (request->counts_laps ? laps-- > 0 : thread_cpu_ns() < deadline_ns)
                for (unsigned path = 0; path < PATHS; path++)
                        go_left(DEPTH - 2, path);
        return NULL;
}

int main(int argc, char **argv) {
        Request request = { .counts_laps = argc > 1 && strcmp(argv[1], "laps") == 0 };

        while (await_request(&request.cpu_ns)) {
                pthread_t threads[THREADS];

                for (unsigned i = 0; i < THREADS; i++)
                        if (pthread_create(&threads[i], NULL, walk_paths, &request) != 0)
                                abort();
                for (unsigned i = 0; i < THREADS; i++)
                        pthread_join(threads[i], NULL);
        }
        return 0;
}

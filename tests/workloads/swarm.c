/* swarm PROGRAM [ARGUMENT]...: for each request, runs the program that many times, one after another. */

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

int main(int argc, char **argv) {
        uint64_t request = 0;

        while (argc > 1 && await_request(&request))
                for (uint64_t i = 0; i < request / NS_PER_MS; i++) {
                        pid_t child;
                        int status;
                        if (posix_spawn(&child, argv[1], NULL, NULL, argv + 1, environ) != 0 ||
                            waitpid(child, &status, 0) < 0 || status != 0)
                                abort();
                }
        return argc > 1 ? 0 : 1;
}

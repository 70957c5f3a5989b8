/* `successors exec|pid FIRST SECOND` runs two builds of itself under one pid: the first for the time
 * requested, the second for three times that. The second is exec'd by the first, or is a new process with its
 * pid. */

#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#ifndef NAME
#define NAME work
#endif

PROFILED static void NAME(uint64_t cpu_ns) {
        spin(cpu_ns);
}

/* `next` may be NULL. */
static void become(const char *program, uint64_t cpu_ns, const char *next) {
        char number[32];

        snprintf(number, sizeof number, "%llu", (unsigned long long) cpu_ns);
        execl(program, program, "work", number, next, NULL);
        _exit(EXIT_FAILURE);
}

/* A pid of 0 asks for any. */
static pid_t run_child(pid_t pid, const char *program, uint64_t cpu_ns, const char *next) {
        struct clone_args request = { .exit_signal = SIGCHLD,
                                      .set_tid = pid ? (uintptr_t) &pid : 0,
                                      .set_tid_size = pid != 0 };
        pid_t child = (pid_t) syscall(SYS_clone3, &request, sizeof request);
        int status = 0;

        if (child == 0)
                become(program, cpu_ns, next);
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
                exit(EXIT_FAILURE);
        return child;
}

int main(int argc, char **argv) {
        uint64_t cpu_ns = 0;

        if (argc >= 3 && strcmp(argv[1], "work") == 0) {
                cpu_ns = strtoull(argv[2], NULL, 10);
                NAME(cpu_ns);
                if (argv[3])
                        become(argv[3], 3 * cpu_ns, NULL);
                return 0;
        }

        while (argc == 4 && await_request(&cpu_ns)) {
                if (strcmp(argv[1], "exec") == 0)
                        run_child(0, argv[2], cpu_ns, argv[3]);
                else
                        run_child(run_child(0, argv[2], cpu_ns, NULL), argv[3], 3 * cpu_ns, NULL);
        }
        return 0;
}

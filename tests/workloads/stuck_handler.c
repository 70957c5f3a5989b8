/* Sleeps for good in a signal handler that runs on an alternate stack. It ends with its input. */

#include <signal.h>

#include "workload.h"

PROFILED static void on_signal(int number) {
        /* The signal is raised where no lock of stdio is held. */
        for (uint64_t unused_ns; await_request(&unused_ns);)
                ;
}

PROFILED static int interrupt_self(void) {
        return raise(SIGUSR1) != 0;
}

int main(void) {
        static char room[1 << 16];
        const stack_t stack = { .ss_sp = room, .ss_size = sizeof room };
        const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };

        return sigaltstack(&stack, NULL) < 0 || sigaction(SIGUSR1, &action, NULL) < 0 || interrupt_self();
}

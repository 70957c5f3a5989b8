#include "common/base/thread.h"

#include <signal.h>

#include "common/base/macro.h"

int thread_start(void *(*run)(void *userdata), void *userdata, pthread_t *ret) {
        /* If one of these is blocked, it kills without running the handler that would say why. */
        static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL };
        sigset_t blocked, before;

        sigfillset(&blocked);
        FOREACH_ARRAY(fault, faults, ELEMENTSOF(faults))
                sigdelset(&blocked, *fault);
        pthread_sigmask(SIG_BLOCK, &blocked, &before);
        int r = pthread_create(ret, NULL, run, userdata);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        return -r;
}

/* Letting go of a descriptor that a client sent can block: a socket lingers for as long as its sender chose,
 * until a signal comes. So while the daemon receives or closes anything of a client's, signals keep coming.
 */
#pragma once

#include <signal.h>
#include <sys/time.h>

#include "common/base/macro.h"

#define IMPATIENCE_INTERVAL_US 1000

static inline void impatience_on_signal(int signal_number) {
}

/* Once, on the thread of the event loop. Every other thread blocks all signals. */
static inline void impatience_install(void) {
        sigset_t alarm;

        sigemptyset(&alarm);
        sigaddset(&alarm, SIGALRM);
        (void) sigaction(SIGALRM,
                         &(struct sigaction){ .sa_handler = impatience_on_signal, .sa_flags = SA_RESTART },
                         NULL);
        (void) sigprocmask(SIG_UNBLOCK, &alarm, NULL);
}

static inline struct itimerval impatience_begin(void) {
        const struct itimerval ticking = { .it_interval = { 0, IMPATIENCE_INTERVAL_US },
                                           .it_value = { 0, IMPATIENCE_INTERVAL_US } };
        struct itimerval before = { 0 };

        (void) setitimer(ITIMER_REAL, &ticking, &before);
        return before;
}

static inline void impatience_end(const struct itimerval *before) {
        (void) setitimer(
                ITIMER_REAL,
                &(struct itimerval){ .it_interval = before->it_interval, .it_value = before->it_interval },
                NULL);
}

/* Until the end of the block. */
#define BE_IMPATIENT                                                                           \
        _cleanup_(impatience_end) __attribute__((unused)) const struct itimerval impatience_ = \
                impatience_begin()

#include "ctl/cli/progress.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/thread.h"

static void *show(void *argument) {
        Progress *progress = argument;
        struct timespec next;
        int width = 0;

        (void) clock_gettime(CLOCK_MONOTONIC, &next);
        for (time_t start_s = next.tv_sec;;) {
                next.tv_sec = MAX(next.tv_sec, clock_now_ns(CLOCK_MONOTONIC) / NS_PER_SEC - 1) + 1;
                if (sem_clockwait(&progress->stop, CLOCK_MONOTONIC, &next) == 0)
                        break;
                /* In the background it would write over the prompt. */
                pid_t foreground = tcgetpgrp(STDERR_FILENO);
                if (foreground > 0 && foreground != getpgrp())
                        continue;

                int64_t seconds = next.tv_sec - start_s;
                width = progress->events
                                ? dprintf(STDERR_FILENO,
                                          "\rtracectl: working for %" PRId64 "s, %" PRIu64 " events read",
                                          seconds,
                                          atomic_load_explicit(progress->events, memory_order_relaxed))
                                : dprintf(STDERR_FILENO,
                                          "\rtracectl: nettraced has been working for %" PRId64 "s", seconds);
        }
        if (width > 0)
                (void) dprintf(STDERR_FILENO, "\r%*s\r", width - 1, "");
        return NULL;
}

void progress_start(Progress *progress, const _Atomic uint64_t *events, int output_fd) {
        if (!isatty(STDERR_FILENO) || isatty(output_fd) || sem_init(&progress->stop, 0, 0) < 0)
                return;
        progress->events = events;
        progress->running = thread_start(show, progress, &progress->thread) == 0;
}

void progress_stop(Progress *progress) {
        if (!TAKE_GENERIC(progress->running, false))
                return;
        (void) sem_post(&progress->stop);
        (void) pthread_join(progress->thread, NULL);
        (void) sem_destroy(&progress->stop);
}

/* The tie between the monotonic clock, which records carry, and wall time. Only a step of the clock or a
 * suspend changes it: NTP slews both alike. */
#pragma once

#include <sys/timerfd.h>

#include "common/base/clock.h"

/* Wall time less monotonic time. */
static inline int64_t wall_clock_offset_ns(void) {
        int64_t best_gap_ns = INT64_MAX, offset_ns = 0;

        /* The closest of a few readings, in case one is interrupted. */
        for (int attempt = 0; attempt < 4; attempt++) {
                int64_t before_ns = clock_now_ns(CLOCK_MONOTONIC), wall_ns = clock_now_ns(CLOCK_REALTIME);
                int64_t gap_ns = clock_now_ns(CLOCK_MONOTONIC) - before_ns;
                if (gap_ns < best_gap_ns) {
                        best_gap_ns = gap_ns;
                        offset_ns = wall_ns - before_ns - gap_ns / 2;
                }
        }
        return offset_ns;
}

/* Makes a timerfd of CLOCK_REALTIME readable at the next step or resume, and not before. */
static inline int wall_clock_await_step(int timer_fd) {
        const struct itimerspec never = { .it_value.tv_sec = INT64_MAX / NS_PER_SEC - 1 };
        int r = timerfd_settime(timer_fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
        return r < 0 && errno != ECANCELED ? negative_errno() : 0;
}

/* Chunks begin and end on whole milliseconds of wall time. Waits for the next one, and returns it. */
static inline int64_t wall_clock_await_millisecond(void) {
        int64_t now_ns = clock_now_ns(CLOCK_REALTIME), wait_ns = NS_PER_MS - now_ns % NS_PER_MS;
        struct timespec rest = { .tv_nsec = wait_ns };

        while (nanosleep(&rest, &rest) < 0 && errno == EINTR)
                ;
        return now_ns + wait_ns;
}

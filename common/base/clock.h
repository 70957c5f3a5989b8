/* Units of time, and the system's clocks in nanoseconds. */
#pragma once

#include <time.h>

#include "common/base/macro.h"

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS (1000 * NS_PER_US)
#define NS_PER_SEC (1000 * NS_PER_MS)
#define NS_PER_DAY (86400 * NS_PER_SEC)

static inline int64_t clock_now_ns(clockid_t clock) {
        struct timespec now = { 0 };
        (void) clock_gettime(clock, &now);
        return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

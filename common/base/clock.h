/* Units of time, and the system's clocks in nanoseconds. */
#pragma once

#include <time.h>

#include "common/base/macro.h"

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS (1000 * NS_PER_US)
#define NS_PER_SEC (1000 * NS_PER_MS)
#define NS_PER_DAY (86400 * NS_PER_SEC)

/* A file's time may be any number, so it is held to 1970 to 2106. */
static inline int64_t timespec_to_ns(struct timespec time) {
        return MIN(MAX(time.tv_sec, 0), (time_t) UINT32_MAX) * NS_PER_SEC + time.tv_nsec;
}

/* How far a time namespace puts its clocks ahead of the kernel's. */
typedef struct ClockOffsets {
        int64_t monotonic_ns, boottime_ns;
} ClockOffsets;

/* From a process's timens_offsets in /proc. A kernel that has no such file has no offsets. */
ClockOffsets clock_read_offsets(const char *path);

/* perf and BPF stamp their records with the kernel's clocks, whatever our time namespace. After this call,
 * clock_now_ns() reads those too. Before any thread starts. */
void clock_use_kernel_time(void);

int64_t clock_now_ns(clockid_t clock);

/* A time of clock_now_ns() as our namespace has it. Timers take such times, and /proc gives them. */
int64_t clock_to_local_ns(clockid_t clock, int64_t time_ns);

/* A monotonic time, for an absolute timer. It is never 0, which would disarm one. */
struct timespec clock_deadline(int64_t time_ns);
uint64_t clock_deadline_us(int64_t time_ns);

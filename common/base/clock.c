#include "common/base/clock.h"

#include <fcntl.h>

#include "common/base/io.h"

#define MAX_OFFSETS_BYTES KIB

/* Like the namespace, it belongs to the whole process. */
static ClockOffsets own_offsets;

/* The kernel keeps it within half of what 64 bits of nanoseconds hold. */
static int64_t parse_offset(const char *text, const char *name) {
        char *rest = strstr(text, name);
        if (!rest)
                return 0;

        int64_t seconds = strtoll(rest + strlen(name), &rest, 10);
        return seconds * NS_PER_SEC + strtoll(rest, NULL, 10);
}

ClockOffsets clock_read_offsets(const char *path) {
        _cleanup_free_ char *text = NULL;
        if (read_text_file(AT_FDCWD, path, MAX_OFFSETS_BYTES, &text) < 0)
                return (ClockOffsets){ 0 };
        return (ClockOffsets){ .monotonic_ns = parse_offset(text, "monotonic"),
                               .boottime_ns = parse_offset(text, "boottime") };
}

void clock_use_kernel_time(void) {
        own_offsets = clock_read_offsets("/proc/self/timens_offsets");
}

static int64_t own_offset_ns(clockid_t clock) {
        if (clock == CLOCK_MONOTONIC)
                return own_offsets.monotonic_ns;
        return clock == CLOCK_BOOTTIME ? own_offsets.boottime_ns : 0;
}

int64_t clock_now_ns(clockid_t clock) {
        struct timespec now = { 0 };
        (void) clock_gettime(clock, &now);
        return now.tv_sec * NS_PER_SEC + now.tv_nsec - own_offset_ns(clock);
}

int64_t clock_to_local_ns(clockid_t clock, int64_t time_ns) {
        int64_t local_ns;
        return __builtin_add_overflow(time_ns, own_offset_ns(clock), &local_ns) ? INT64_MAX : local_ns;
}

struct timespec clock_deadline(int64_t time_ns) {
        int64_t local_ns = MAX(clock_to_local_ns(CLOCK_MONOTONIC, time_ns), 1);
        return (struct timespec){ .tv_sec = local_ns / NS_PER_SEC, .tv_nsec = local_ns % NS_PER_SEC };
}

uint64_t clock_deadline_us(int64_t time_ns) {
        return (uint64_t) ((MAX(clock_to_local_ns(CLOCK_MONOTONIC, time_ns), 1) - 1) / NS_PER_US + 1);
}

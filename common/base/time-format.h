/* Times, spans and sizes as text. The result is a value, so it can be used inside a printf() call. */
#pragma once

#include "common/base/clock.h"

/* The year 1990. No trace is older, and no clock that starts at boot gets so far. */
#define FIRST_DATE_NS (631152000 * NS_PER_SEC)

/* Else it is on a clock of the input's own, such as one that starts at boot. */
static inline bool time_is_date(int64_t time_ns) {
        return time_ns < 0 || time_ns >= FIRST_DATE_NS;
}

typedef struct ShortText {
        char text[64];
} ShortText;

/* 2026-12-25T03:10:00.250Z, with as many groups of three digits as it needs. */
ShortText format_rfc3339(int64_t realtime_ns);
/* The same, but a time that is no date is @5000.250; `--since` takes either back. */
ShortText format_moment(int64_t time_ns);
/* 2026-12-25 04:10:00.250 CET or @5000.250, to the millisecond; `--since` takes it back. */
ShortText format_local_time(int64_t realtime_ns);
/* 250ms, 1.5s, 3min 20s, 2h 5min, 3d 4h. */
ShortText format_span(int64_t span_ns);
/* 512 B, 1.5 KiB, 20.0 MiB. */
ShortText format_size(uint64_t size_bytes);

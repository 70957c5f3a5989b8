/* Reads times and spans as journalctl does, and RFC 3339. */
#pragma once

#include "common/base/clock.h"

/* 90s, 5min, 1h 30min, 1.5h; a bare number is seconds. Returns -EINVAL or -ERANGE. */
int parse_span(const char *text, int64_t *ret_ns);

/* A wall time, in the local time zone unless it names one. A bare time of day that lies after `now_ns` means
 * yesterday. Returns -EINVAL or -ERANGE. */
int parse_time(const char *text, int64_t now_ns, int64_t *ret_realtime_ns);

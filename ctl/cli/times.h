/* Between the caller's time zone and the RFC 3339 of calls and replies. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/json.h"
#include "common/base/time-format.h"

/* Also takes a zone by its name, as in "03:10 Europe/Berlin". Returns false for what is not a wall time, such
 * as "+30s". */
bool resolve_wall_time(const char *text, int64_t now_ns, int64_t *ret_ns);

bool is_time_of_day(const char *text);
bool is_same_day(int64_t a_ns, int64_t b_ns);

/* A reply's time; 0 if it has none. */
int64_t member_time_ns(const cJSON *object, const char *key);
ShortText member_local_time(const cJSON *object, const char *key);

/* Appends a message, with each RFC 3339 time in it turned into local time. */
void append_with_local_times(Buffer *out, const char *message);

/* Explains why perf_event_open, or the mapping of its ring, failed. */
#pragma once

#include "common/base/error.h"

/* Returns `code`. */
int perf_error(Error *error, int code);

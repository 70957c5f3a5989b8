/* A value of any unit, and what it measures, in words for people. */
#pragma once

#include "common/base/time-format.h"
#include "common/base/value-types.h"

/* Whether format_amount() writes the unit after the number. */
static inline bool unit_is_shown(const char *unit) {
        return streq(unit, UNIT_NANOSECONDS) || streq(unit, UNIT_BYTES);
}

/* "1.5s", "20.0 MiB", or a plain number. */
ShortText format_amount(int64_t value, const char *unit);

/* To a tenth, but what is smaller keeps two digits: 12.5, 0.3, 0.050, 0.0012. */
ShortText format_rate(double rate);

/* For a value type that is no kind of time: "memory growth (first touched)", and so on; else its name. */
const char *meaning_of_value(ValueType type);

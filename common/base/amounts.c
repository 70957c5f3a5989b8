#include "common/base/amounts.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_RATE_DIGITS 9

ShortText format_amount(int64_t value, const char *unit) {
        ShortText number;

        if (streq(unit, UNIT_NANOSECONDS))
                return format_span(value);
        if (streq(unit, UNIT_BYTES) && value >= 0)
                return format_size((uint64_t) value);
        (void) snprintf(number.text, sizeof number.text, "%" PRId64, value);
        return number;
}

ShortText format_rate(double rate) {
        double scaled = rate * 10;
        ShortText number;
        int digits = 1;

        if (rate > 0 && rate < 0.1)
                for (; scaled < 10 && digits < MAX_RATE_DIGITS; digits++)
                        scaled *= 10;
        (void) snprintf(number.text, sizeof number.text, "%.*f", digits, rate);
        return number;
}

const char *meaning_of_value(ValueType type) {
        static const char *const meanings[MEMORY_KIND_COUNT] = {
                [MEMORY_GROWTH] = "memory growth (first touched, freed or not)",
                [MEMORY_ALLOCATED] = "allocated memory (freed or not)",
                [MEMORY_LIVE] = "live memory (allocated in the window, not freed by its end)",
                [MEMORY_RESIDENT] = "resident memory",
        };

        return meanings[streq(type.unit, UNIT_BYTES) ? memory_kind_of(type.name) : MEMORY_NONE] ?: type.name;
}

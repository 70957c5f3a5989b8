/* Words for the weights in the result of Export or Report, which may be of any unit and kind of time. */
#pragma once

#include "common/base/json.h"
#include "common/base/time-format.h"

typedef struct TotalsText {
        char text[384];
} TotalsText;

/* "1.5s", "20.0 MiB", or a plain number. */
ShortText totals_format_weight(const cJSON *result, int64_t weight);

/* What is measured or counted: "CPU time", "exceptions". Two results can be compared if it is the same. */
const char *totals_meaning(const cJSON *result);

/* Of the result's total; 0 if that is 0. */
double totals_percent(const cJSON *result, int64_t weight);

/* "40 samples, 1.5s of CPU time, from … to …". The unit is an input's text, so print it with care. */
TotalsText totals_describe(const cJSON *result);

/* If there are many processes, names the biggest programs on standard error, and says how to choose one. */
void totals_suggest_processes(const cJSON *result);

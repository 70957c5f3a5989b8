/* Compares two results of Report, function by function. */
#pragma once

#include "common/base/json.h"

/* What each side's times are divided by: the time that it holds. If either tells none, totals are compared.
 */
typedef struct DiffScale {
        double base_seconds, seconds;
        bool is_rate;
} DiffScale;

DiffScale diff_scale(const cJSON *base, const cJSON *current);

/* False for numbers that do not tell how many samples they stand for: then every change is listed. */
bool diff_knows_noise(const cJSON *report);

/* Appends the functions that changed by more than sampling can explain, the largest change first.
 * Returns how many others there are. */
int changes_list(const cJSON *base, const cJSON *current, bool inclusive, cJSON *list);

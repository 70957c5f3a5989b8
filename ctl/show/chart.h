/* Draws the result of Timeline on standard output. */
#pragma once

#include "common/base/json.h"

/* How many buckets fit the terminal. */
int chart_width(void);

int chart_print(const cJSON *result);

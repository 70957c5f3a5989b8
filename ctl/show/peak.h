/* Finds the stretch of a Timeline's result that stands out. */
#pragma once

#include "common/base/json.h"

/* For each bucket, the value of one series, or of all together for NULL. Returns NULL if memory runs out. The
 * caller frees it. */
double *timeline_values(const cJSON *result, const cJSON *series);

/* A value on the timeline's axis, for the part of a bucket that is held. */
double timeline_load(const cJSON *result, double value, int64_t held_ns);

/* Adds "peak" to the result: {since, until, load, usualLoad, name, cpus, usualCpus}, or null if nothing
 * stands out. */
int peak_add(cJSON *result);

/* Finds the stretch of a Timeline's result that stands out. */
#pragma once

#include "common/base/json.h"

/* CPUs in use during the part of a bucket that is held. */
double bucket_cpus(const cJSON *bucket, int64_t cpu_ns);

/* Adds "peak" to the result: {since, until, cpus, usualCpus, name}, or null if the load is even. */
int peak_add(cJSON *result);

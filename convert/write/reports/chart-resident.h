/* The chart of resident memory, for the biggest processes, programs, units, containers or hosts. */
#pragma once

#include "convert/write/reports/level-line.h"

/* Adds the axis, the buckets and at most `max_series` series, and puts its own totals in the place of the
 * samples'. `losses` has a count for each step. */
int chart_resident_to_json(LevelHistory *history, const Writer *writer, const ChartSteps *steps,
                           const uint64_t *losses, size_t max_series, cJSON *result, Error *error);

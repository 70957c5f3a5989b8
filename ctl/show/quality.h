/* Shows a report's quality: how much is whole and named, and what would help. */
#pragma once

#include "common/base/json.h"
#include "ctl/show/fields.h"

/* Unless all are asked for, so many of the worst hints are shown. */
#define USUAL_HINTS 4

typedef struct QualityDetail {
        size_t hints;       /* the most that are shown; the others are counted */
        size_t with_advice; /* of those */
        const char *window; /* as flags, if it is not the command line's */
} QualityDetail;

void quality_add(Fields *fields, const cJSON *quality, QualityDetail detail);

/* For a report. */
void quality_print(const cJSON *quality);

/* Adds the same lines to a report's result, as `qualityText`. */
int quality_add_text(cJSON *result);

/* Only the hints that matter much, as warnings. */
void quality_warn(const cJSON *quality);

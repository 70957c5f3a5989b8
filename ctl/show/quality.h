/* Shows a report's quality: how much is whole and named, and what would help. */
#pragma once

#include "common/base/json.h"

void quality_print(const cJSON *quality);

/* Only the hints that matter much, as warnings. */
void quality_warn(const cJSON *quality);

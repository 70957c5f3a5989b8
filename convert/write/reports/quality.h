/* How good a profile is: the share of stacks that are whole and of frames that are named, and for the modules
 * that are worst at either, what would help. */
#pragma once

#include "common/base/json.h"
#include "convert/stream/catalog.h"
#include "convert/write/base/tally.h"

/* Adds the member "quality". Lost samples count as stacks that are not whole. */
int quality_to_json(const Catalog *catalog, const Tally *tally, uint64_t lost_samples, cJSON *result);

/* What a selection has that it could be narrowed to, and which other values its inputs hold. */
#pragma once

#include "convert/select/selector.h"

/* Adds `choices` to a job's result, once the stream has ended. */
int offers_to_json(const Selector *selector, cJSON *result);

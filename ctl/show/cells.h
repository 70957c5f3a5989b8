/* Members of a result as the cells of a table. One that is null gives "-". */
#pragma once

#include "common/base/json.h"
#include "common/base/time-format.h"

/* From nanoseconds, with three decimals and no unit, so that a column lines up. */
ShortText cell_milliseconds(const cJSON *object, const char *key);
ShortText cell_size(const cJSON *object, const char *key);
/* Local, to the millisecond. */
ShortText cell_time_of_day(const cJSON *object, const char *key);
/* One of the product's own words. It is made safe all the same, since it may come from a socket. */
ShortText cell_word(const cJSON *object, const char *key);

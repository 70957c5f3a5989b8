/* Finds the series that rose most in a Timeline's result of resident memory. */
#pragma once

#include "common/base/json.h"

/* Adds "climb" to the result: {since, until, name, select, from, to}, or null if all is level. */
int climb_add(cJSON *result);

/* Shows the daemon's state. */
#pragma once

#include "common/base/json.h"

/* The quality is that of the store's newest minute. */
#define QUALITY_SPAN "1min"

/* Unless it is `full`, it keeps to one screen by leaving out advice and usual settings, but no fault. */
int status_print(const cJSON *state, bool full);

/* One line: what is recorded, and how. */
int status_print_activity(const cJSON *state);

/* Marks a timeline with the pins that touch its window. */
#pragma once

#include "ctl/cli/verb.h"

/* Those of the daemon, or of a store's folder that is the only input. */
int pin_marks_add(const Invocation *invocation, cJSON *result, Error *error);

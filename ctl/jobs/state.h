/* Changes the daemon's State (io.nettraced.Recorder), for start, stop and reload. */
#pragma once

#include "ctl/cli/verb.h"

/* Calls Start or Stop, and prints the state that results: one line, or all of it as JSON. */
int state_change(const Invocation *invocation, const char *method, const cJSON *parameters, Error *error);

void state_warn_of_note(const cJSON *state);

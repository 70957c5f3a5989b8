/* The methods that change what is recorded. Each replies with the state. */
#pragma once

#include "daemon/control/methods.h"

void handle_start(const Call *call, const cJSON *parameters);
void handle_stop(const Call *call, const cJSON *parameters);
void handle_reload(const Call *call, const cJSON *parameters);

/* The recorder's state, as the Status method gives it. */
#pragma once

#include "common/base/json.h"
#include "daemon/control/followers.h"
#include "daemon/recorder/recorder.h"

/* NULL if memory ran out. */
cJSON *state_to_json(const Recorder *recorder, const Followers *followers);

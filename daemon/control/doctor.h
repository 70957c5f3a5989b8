/* Finds what this host lacks, by trying each thing with the daemon's own privileges. */
#pragma once

#include "common/base/json.h"
#include "daemon/recorder/recorder.h"

/* The reply of Doctor, or NULL without memory. */
cJSON *doctor_examine(const Recorder *recorder);

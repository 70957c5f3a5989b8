/* What `tracectl events --list` shows. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"
#include "daemon/settings/scope.h"

/* The reply of ListUserEvents; `globs` are those that are being recorded. The caller frees it. */
int user_events_list(const TextList *globs, Error *error, cJSON **ret);

/* An export tells no gaps, so a timeline that is made of one takes its outline from the daemon's own. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

/* Asks for the outline, which is a whole reply and may be an error. Unless it is, this binds the parameters
 * of the export to its window, and those of the job on this side to its steps. */
int relay_timeline_outline(const char *socket_path, cJSON *export, cJSON *own, Error *error,
                           cJSON **ret_reply);

/* Gives the result the outline's marks and held times. */
bool relay_timeline_complete(cJSON *result, const cJSON *outline);

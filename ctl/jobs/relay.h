/* A job on the daemon's store that needs late names. The daemon's converter has neither files nor a network,
 * so it only selects: it sends a nettrace stream through a pipe, and the rest of the job runs in this
 * process. */
#pragma once

#include "convert/read/sources/sources.h"
#include "ctl/cli/verb.h"

/* Gives the reply that the daemon would have given, an error reply too. The caller frees it. */
int relay_job(const Invocation *invocation, const char *method, LateNamer *namer, int output_fd, Error *error,
              cJSON **ret_reply);

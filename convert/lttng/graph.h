/* Has babeltrace2 read CTF traces and merge them by time. */
#pragma once

#include "common/base/error.h"

/* Each trace is the folder of that number in the working directory. Sends their types and events, and then
 * the end, to the socket. For a process that exits afterwards: what babeltrace2 holds is not freed. */
int graph_send_events(const uint32_t *traces, size_t count, uint32_t traces_without_metadata, Error *error);

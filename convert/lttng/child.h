/* Runs babeltrace2 in a child process, which damage may make crash, hang or take all memory. */
#pragma once

#include "convert/lttng/graph.h"

/* As graph_read(), with -EBADMSG also for a crash or a hang. After `max_seconds`, unless that is 0, it gives
 * -ETIME. */
int child_read(const Reading *reading, unsigned max_seconds, Error *error);

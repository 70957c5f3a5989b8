/* Gets the daemon its opener: the unit whose socket $NETTRACED_OPENER_SOCKET names, or for root a child, to
 * which the daemon then leaves CAP_SYS_ADMIN and CAP_DAC_OVERRIDE. Other users have none. */
#pragma once

#include <systemd/sd-event.h>

#include "common/base/error.h"

/* Before any thread starts, and with SIGCHLD blocked. The daemon must stay able to write at both paths. */
int opener_set_up(sd_event *event, const char *socket_path, const char *store_path, Error *error);

/* Gets a nettraced-convert with no privileges, and with nothing open but one socket: from systemd if
 * $NETTRACED_CONVERT_SOCKET names its unit's socket, else as a child. */
#pragma once

#include "common/base/error.h"

/* Returns our end of its socket, which does not block. `ret_pid` gets 0 if it is not a child. */
int converter_start(Error *error, pid_t *ret_pid);

/* Starts nettraced-convert as a child with no privileges, and with nothing open but one socket. */
#pragma once

#include "common/base/error.h"

/* The socket stays the caller's. */
int converter_spawn(int socket_fd, Error *error, pid_t *ret_pid);

/* A nettraced of `record`'s own: idle at first, with its socket and store in a temporary folder. A zeroed one
 * is not running. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

typedef struct PrivateDaemon {
        pid_t pid;
        char *folder, *socket_path, *store_path, *log_path;
} PrivateDaemon;

/* Returns once its socket answers. The caller deinits it, whatever the result. */
int private_daemon_start(PrivateDaemon *daemon, const char *backend, Error *error);

/* Ends the process, and keeps the store. */
int private_daemon_stop(PrivateDaemon *daemon, Error *error);

/* Also removes the folder. */
void private_daemon_deinit(PrivateDaemon *daemon);

/* Runs the recorder and its control socket until SIGTERM or SIGINT. */
#pragma once

#include "daemon/config.h"

#define DEFAULT_STORE_PATH "/var/lib/nettraced"

int daemon_run(const Config *config, const char *socket_path, const char *store_path, Error *error);

/* Runs the recorder and its control socket until SIGTERM or SIGINT. */
#pragma once

#include "common/store/layout.h"
#include "daemon/settings/config.h"

int daemon_run(const Config *config, const char *socket_path, const char *store_path, Error *error);

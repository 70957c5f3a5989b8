/* A job for the daemon: the call, the chunks and the reply all pass through io.nettraced.Job. */
#pragma once

#include "common/base/error.h"

/* Takes the socket. A job that fails is a success here, as long as the daemon gets its reply. */
int daemon_job_run(int socket_fd, Error *error);

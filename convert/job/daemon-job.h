/* A job for the daemon: the call, the chunks and the reply all pass through io.nettraced.Job. */
#pragma once

#include "common/base/error.h"
#include "convert/job/watcher.h"

/* Takes the socket. A job that fails is a success here, as long as the daemon gets its reply. */
int daemon_job_run(Watcher *watcher, Error *error);

/* export --follow: the closed chunks as they come, into a folder or one after another to standard output. */
#pragma once

#include "ctl/cli/verb.h"

int stream_chunks(const Invocation *invocation, Error *error);

/* What to say of a glob that matches no frame. */
#pragma once

#include "common/base/error.h"
#include "convert/write/base/frames.h"

/* Lists the names that come nearest, and returns -ENOMSG. `flag` is without its dashes. */
int no_match_explain(const Frames *frames, const char *flag, const char *glob, Error *error);

/* What `tracectl view` serves: its page, speedscope, and the output of commands. */
#pragma once

#include "ctl/view/server.h"

/* Its userdata is a View. */
WebHandler view_answer;

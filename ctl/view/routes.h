/* What `tracectl view` serves: its page, speedscope, and the timeline and profile of any window. */
#pragma once

#include "ctl/cli/verb.h"
#include "ctl/view/server.h"

typedef struct View {
        const Invocation *invocation;
        int page_fd, speedscope_fd; /* folders; the second is -1 if speedscope is not installed */
} View;

/* Its userdata is a View. */
WebHandler view_answer;

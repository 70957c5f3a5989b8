/* What `tracectl view` shows, as all of its requests share it. */
#pragma once

#include "ctl/cli/verb.h"
#include "ctl/view/inputs.h"
#include "ctl/view/page-files.h"

typedef struct View {
        const Invocation *invocation;
        ViewInputs inputs;      /* none for the daemon */
        ViewInputs base_inputs; /* of --base */
        PageFiles page, speedscope;
        int job_turns_fd, timeline_turns_fd; /* semaphores, of those that may yet start */
} View;

static inline bool view_shows_daemon(const View *view) {
        return view->inputs.count == 0;
}

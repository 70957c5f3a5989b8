#include "ctl/jobs/state.h"

static int run(Invocation *invocation, Error *error) {
        return state_change(invocation, "Stop", NULL, error);
}

const Verb stop_verb = {
        .name = "stop",
        .synopsis = "[--json]",
        .summary = "Stop recording",
        .details = "Closes the open chunk. What was recorded stays, and can still be exported.",
        .examples = "  sudo tracectl stop\n",
        .run = run,
};

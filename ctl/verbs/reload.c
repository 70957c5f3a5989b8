#include "ctl/jobs/state.h"

static int run(Invocation *invocation, Error *error) {
        return state_change(invocation, "Reload", NULL, error);
}

const Verb reload_verb = {
        .name = "reload",
        .synopsis = "",
        .summary = "Make the daemon read its config again",
        .details =
                "Settings that `tracectl start` has changed stay as they are. If a file has a mistake, this\n"
                "says where, and the old settings stay in force. SIGHUP does the same.",
        .examples = "  sudo tracectl reload\n",
        .run = run,
};

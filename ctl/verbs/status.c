#include "ctl/call.h"
#include "ctl/print.h"
#include "ctl/state.h"

static int run(Invocation *invocation, Error *error) {
        _cleanup_json_ cJSON *state = NULL;
        int r = call_daemon(invocation->socket_path, "Status", NULL, -1, error, &state);
        if (r < 0)
                return r;

        if (invocation->json)
                return print_json(state);
        state_print(state);
        return 0;
}

const Verb status_verb = {
        .name = "status",
        .synopsis = "[--json]",
        .summary = "Show what is recorded and held",
        .details = "Also shows losses, the daemon's own cost, and each setting with where it came from.",
        .examples = "  tracectl status\n"
                    "  tracectl status --json | jq .lost\n",
        .run = run,
};

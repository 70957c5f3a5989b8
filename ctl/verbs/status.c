#include "ctl/show/status.h"
#include "ctl/cli/print.h"
#include "ctl/jobs/call.h"

/* A report waits its turn behind exports. */
#define QUALITY_TIMEOUT_S 10

/* Of the newest samples that the store has. NULL if there are none, or if the daemon is too busy to tell. */
static cJSON *ask_quality(const char *socket_path, const cJSON *state) {
        _cleanup_json_ cJSON *parameters = cJSON_CreateObject();
        _cleanup_(varlink_message_deinit) VarlinkMessage reply = { 0 };
        const char *newest = json_member_text(state, "newest");

        if (!newest || !json_add_text(parameters, "until", newest) ||
            !json_add_text(parameters, "last", QUALITY_SPAN) || !json_add_integer(parameters, "limit", 1) ||
            call_daemon_within(socket_path, "Report", parameters, QUALITY_TIMEOUT_S, &reply) < 0)
                return NULL;
        return cJSON_DetachItemFromObjectCaseSensitive(varlink_message_parameters(&reply), "quality");
}

static int run(Invocation *invocation, Error *error) {
        _cleanup_json_ cJSON *state = NULL;
        int r = call_daemon(invocation->socket_path, "Status", NULL, -1, error, &state);
        if (r < 0)
                return r;

        /* The page asks every few seconds, and a report each time would cost the host too much. */
        if (!invocation->is_for_view &&
            !json_add(state, "quality", ask_quality(invocation->socket_path, state) ?: cJSON_CreateNull()))
                return -ENOMEM;
        if (invocation->json)
                return print_json(state);
        return status_print(state, json_member(invocation->own_parameters, "full"));
}

const Verb status_verb = {
        .name = "status",
        .synopsis = "[--full] [--json]",
        .summary = "Show what is recorded and held",
        .details =
                "Also shows losses, how much of the newest minute is whole and named and what would help,\n"
                "the daemon's own cost, and the settings that were changed. It fits one screen.",
        .examples = "  tracectl status\n"
                    "  tracectl status --full\n"
                    "  tracectl status --json | jq .lost\n",
        .flags = FLAGS_STATUS,
        .run = run,
};

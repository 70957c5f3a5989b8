#include "ctl/jobs/profile.h"
#include "ctl/jobs/stream-chunks.h"

static int run(Invocation *invocation, Error *error) {
        _cleanup_(profile_deinit) Profile profile = PROFILE_NONE;
        _cleanup_json_ cJSON *result = NULL;

        if (json_member(invocation->own_parameters, "follow"))
                return stream_chunks(invocation, error);
        if (cJSON_GetArraySize(invocation->own_parameters) > 0)
                return error_set(error, ERROR_USAGE, "--cursor and --once belong with --follow.");

        int r = profile_open(&profile, invocation, NULL, error);
        if (r < 0)
                return r;
        r = profile_write(&profile, invocation, NULL, error, &result);
        if (r < 0)
                return r;
        return profile_announce(&profile, invocation, result);
}

const Verb export_verb = {
        .name = "export",
        .synopsis = "[FLAGS]",
        .summary = "Write a window of the daemon's store as a profile",
        .details = "By default the last minute, for speedscope, in a file named for the host and the time.",
        .examples =
                "  tracectl export --last 5min\n"
                "  tracectl export --since 03:10 --until 03:15 --comm 'postgres*' -o night.speedscope.json\n"
                "  tracectl export --follow --cursor shipped.cursor -o outbox\n",
        .flags = FLAGS_SELECT | FLAGS_SAMPLES | FLAGS_OUTPUT | FLAGS_FOLLOW,
        .run = run,
};

#include "convert/read/sources/files.h"
#include "ctl/jobs/profile.h"

static int run(Invocation *invocation, Error *error) {
        _cleanup_(profile_deinit) Profile profile = PROFILE_NONE;
        _cleanup_(sources_deinit) Sources sources = { 0 };
        _cleanup_json_ cJSON *result = NULL;

        if (invocation->operand_count == 0)
                return error_set(error, ERROR_USAGE,
                                 "convert needs an input: a file, a store's folder, or -.");

        int r = profile_open(&profile, invocation, invocation->operands[0], error);
        if (r == 0)
                r = files_init(&sources, invocation->operands, invocation->operand_count, invocation->now_ns,
                               error);
        if (r < 0)
                return r;
        r = profile_write(&profile, invocation, &sources, error, &result);
        if (r < 0)
                return r;
        return profile_announce(&profile, invocation, result);
}

const Verb convert_verb = {
        .name = "convert",
        .synopsis = "INPUT... [FLAGS]",
        .summary = "Write files or a store's folder as a profile",
        .details = "An INPUT is a trace, perf's data or text, a pprof or speedscope profile, folded stacks,\n"
                   "the stack counts of bpftrace, bcc or DTrace, a store's folder, or - for standard input.\n"
                   "Several are merged. It needs no daemon and no root.",
        .examples = "  tracectl convert incident.nettrace\n"
                    "  tracectl convert copied-store/ --last 30s --format folded -o -\n",
        .flags = FLAGS_SELECT | FLAGS_SAMPLES | FLAGS_OUTPUT,
        .operands = OPERANDS_INPUTS,
        .run = run,
};

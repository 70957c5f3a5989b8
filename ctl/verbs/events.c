#include <poll.h>
#include <signal.h>

#include "convert/job/request.h"
#include "convert/read/files.h"
#include "ctl/call.h"

/* After `| head`, the daemon's converter fails to write. That ends this as it would end any filter. */
static void end_if_reader_left(void) {
        struct pollfd output = { .fd = STDOUT_FILENO };
        if (poll(&output, 1, 0) > 0 && (output.revents & POLLERR))
                (void) raise(SIGPIPE);
}

static int run(Invocation *invocation, Error *error) {
        _cleanup_(sources_deinit) Sources sources = { 0 };
        _cleanup_json_ cJSON *result = NULL;
        bool has_inputs = invocation->operand_count > 0;

        if (!json_add_integer(invocation->job_parameters, "output", 0) ||
            !json_add_bool(invocation->job_parameters, "json", invocation->json))
                return -ENOMEM;

        int r = call_check_job(invocation, METHOD_EVENTS, error);
        if (r == 0 && has_inputs)
                r = files_init(&sources, invocation->operands, invocation->operand_count, invocation->now_ns,
                               error);
        if (r < 0)
                return r;

        r = call_job(invocation, METHOD_EVENTS, has_inputs ? &sources : NULL, STDOUT_FILENO, error, &result);
        if (r < 0)
                end_if_reader_left();
        return r;
}

const Verb events_verb = {
        .name = "events",
        .synopsis = "[INPUT]... [FLAGS]",
        .summary = "List events with their decoded payloads",
        .details = "With no INPUT it asks the daemon, by default for the last minute. A line has the time in "
                   "UTC,\n"
                   "PID/TID, PROVIDER/NAME and the fields; with --json it is one object.",
        .examples = "  tracectl events app.nettrace --name 'GC/*'\n"
                    "  tracectl events app.nettrace --json --name 'MyCompany-Orders/*' | jq .fields\n",
        .flags = FLAGS_SELECT | FLAGS_EVENTS,
        .operands = OPERANDS_INPUTS,
        .run = run,
};

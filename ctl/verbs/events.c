#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "common/base/log.h"
#include "convert/job/request.h"
#include "ctl/cli/print.h"
#include "ctl/jobs/call.h"
#include "ctl/jobs/query.h"

/* After `| head`, the daemon's converter fails to write. That ends this as it would end any filter. */
static void end_if_reader_left(void) {
        struct pollfd output = { .fd = STDOUT_FILENO };
        if (poll(&output, 1, 0) > 0 && (output.revents & POLLERR))
                (void) raise(SIGPIPE);
}

static void print_user_event(const cJSON *event) {
        const char *provider = json_member_text(event, "provider");

        printf("%s ", cJSON_IsTrue(json_member(event, "selected")) ? "*" : " ");
        print_text(json_member_text(event, "name") ?: "");
        printf("  %s", provider ? "EventHeader events of " : "");
        print_text(provider ?: json_member_text(event, "fields") ?: "(its format cannot be read)");
        printf("\n");
}

static int list_user_events(const Invocation *invocation, Error *error) {
        _cleanup_json_ cJSON *result = NULL;
        if (invocation->operand_count > 0 || cJSON_GetArraySize(invocation->job_parameters) > 0)
                return error_set(
                        error, ERROR_USAGE,
                        "--list asks the daemon what it can record, and takes no INPUT or selection.");

        int r = call_daemon(invocation->socket_path, "ListUserEvents", NULL, -1, error, &result);
        if (r < 0 || invocation->json)
                return r < 0 ? r : print_json(result);

        const cJSON *events = json_member(result, "userEvents"), *event;
        long long registered = json_member_integer(result, "registered");
        cJSON_ArrayForEach(event, events)
                print_user_event(event);
        if (registered == 0)
                log_info("no program has registered a user event. `sudo tracectl start --user-event '*'` "
                         "records all that come from now on.");
        else if (registered > cJSON_GetArraySize(events))
                log_warning("these are %d of %lld user events.", cJSON_GetArraySize(events), registered);
        return 0;
}

static int run(Invocation *invocation, Error *error) {
        if (invocation->list)
                return list_user_events(invocation, error);

        _cleanup_json_ cJSON *result = NULL;

        if (!json_add_integer(invocation->job_parameters, "output", 0) ||
            !json_add_bool(invocation->job_parameters, "json", invocation->json))
                return -ENOMEM;

        int r = query_ask(invocation, METHOD_EVENTS, STDOUT_FILENO, error, &result);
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
        .examples = "  tracectl events --list\n"
                    "  tracectl events app.nettrace --name 'GC/*'\n"
                    "  tracectl events app.nettrace --json --name 'MyCompany-Orders/*' | jq .fields\n",
        .flags = FLAGS_SELECT | FLAGS_EVENTS,
        .operands = OPERANDS_INPUTS,
        .run = run,
};

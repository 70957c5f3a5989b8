#include "convert/job/request.h"
#include "ctl/chart.h"
#include "ctl/peak.h"
#include "ctl/print.h"
#include "ctl/query.h"

static int run(Invocation *invocation, Error *error) {
        _cleanup_json_ cJSON *result = NULL;
        cJSON *parameters = invocation->job_parameters;

        if (!invocation->json && !json_member(parameters, "buckets") &&
            !json_add_integer(parameters, "buckets", chart_width()))
                return -ENOMEM;

        int r = query_ask(invocation, METHOD_TIMELINE, -1, error, &result) ?: peak_add(result);
        if (r < 0 || invocation->json)
                return r < 0 ? r : print_json(result);
        chart_print(result);
        return 0;
}

const Verb timeline_verb = {
        .name = "timeline",
        .synopsis = "[INPUT]... [FLAGS]",
        .summary = "Chart CPU use over time, to find the moment",
        .details = "With no INPUT it asks the daemon, by default for the last hour. It shows the biggest "
                   "programs,\n"
                   "marks gaps and losses, and names the stretch that stands out.",
        .examples = "  tracectl timeline --last 1d --by unit\n"
                    "  tracectl timeline --since 03:00 --until 03:20\n",
        .flags = FLAGS_SELECT | FLAGS_TIMELINE,
        .operands = OPERANDS_INPUTS,
        .run = run,
};

#include <stdio.h>

#include "convert/job/request.h"
#include "ctl/cli/print.h"
#include "ctl/jobs/query.h"
#include "ctl/show/quality.h"
#include "ctl/show/totals.h"

static void print_share(const cJSON *result, const cJSON *function, const char *key) {
        int64_t weight = json_member_integer(function, key);
        printf("%6.1f%% %9s  ", totals_percent(result, weight),
               weight > 0 ? totals_format_weight(result, weight).text : "-");
}

static void print_table(const cJSON *result, int64_t limit) {
        const cJSON *functions = json_member(result, "functions"), *function;

        totals_suggest_processes(result);
        print_text(totals_describe(result).text);
        printf("\n\n");
        printf("%17s  %17s  %s\n", "EXCLUSIVE", "INCLUSIVE", "FUNCTION");
        cJSON_ArrayForEach(function, functions) {
                print_share(result, function, "exclusiveNs");
                print_share(result, function, "inclusiveNs");
                print_text(json_member_text(function, "name"));
                printf("\n");
        }
        printf("\n");
        quality_print(json_member(result, "quality"));
}

static int run(Invocation *invocation, Error *error) {
        return query_run(invocation, METHOD_REPORT, print_table, error);
}

const Verb report_verb = {
        .name = "report",
        .synopsis = "[INPUT]... [FLAGS]",
        .summary = "List the functions that took the most time",
        .details = "With no INPUT it asks the daemon, by default for the last minute. Exclusive time is "
                   "spent in\n"
                   "the function itself; inclusive time adds all that it calls.",
        .examples = "  tracectl report --last 5min -n 10\n"
                    "  tracectl report incident.nettrace --pid 4242 --inclusive\n",
        .flags = FLAGS_SELECT | FLAGS_SAMPLES | FLAGS_REPORT,
        .operands = OPERANDS_INPUTS,
        .run = run,
};

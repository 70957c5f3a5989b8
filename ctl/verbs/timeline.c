#include <inttypes.h>
#include <stdio.h>

#include "convert/job/request.h"
#include "ctl/cli/flags.h"
#include "ctl/cli/print.h"
#include "ctl/cli/times.h"
#include "ctl/jobs/query.h"
#include "ctl/show/chart.h"
#include "ctl/show/peak.h"

#define PLAIN_IN_A_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/@:+,"

static void print_shell_word(const char *word) {
        _cleanup_(buffer_deinit) Buffer quoted = { 0 };
        const char *quote = !*word || word[strspn(word, PLAIN_IN_A_SHELL)] ? "'" : "";

        for (; *word; word++)
                if (*word == '\'')
                        buffer_append_text(&quoted, "'\"'\"'");
                else
                        buffer_append_u8(&quoted, (uint8_t) *word);
        printf(" %s", quote);
        print_text(buffer_text(&quoted) ?: "");
        printf("%s", quote);
}

/* With the same inputs and processes. */
static void suggest_diff(const Invocation *invocation, const cJSON *peak) {
        const char *pin = json_member_text(invocation->job_parameters, "pin");
        const cJSON *list, *item;

        printf("To see what changed: tracectl diff --since %s --until %s",
               format_moment(member_time_ns(peak, "since")).text,
               format_moment(member_time_ns(peak, "until")).text);
        if (pin) {
                printf(" --pin");
                print_shell_word(pin);
        }
        cJSON_ArrayForEach(list, invocation->job_parameters)
                cJSON_ArrayForEach(item, list) {
                        printf(" --%s", flag_of_parameter(list->string));
                        int64_t id;
                        if (json_integer(item, 0, INT64_MAX, &id) >= 0)
                                printf(" %" PRId64, id);
                        else
                                print_shell_word(cJSON_GetStringValue(item) ?: "");
                }
        FOREACH_ARRAY(operand, invocation->operands, invocation->operand_count)
                print_shell_word(*operand);
        printf("\n");
}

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
        if (json_member(result, "peak"))
                suggest_diff(invocation, json_member(result, "peak"));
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

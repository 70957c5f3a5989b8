#include <stdio.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "convert/job/request.h"
#include "ctl/cli/print.h"
#include "ctl/cli/times.h"
#include "ctl/diff/boxes.h"
#include "ctl/diff/stacks.h"
#include "ctl/jobs/query.h"
#include "ctl/show/quality.h"
#include "ctl/show/report-tables.h"
#include "ctl/show/source-text.h"
#include "ctl/show/totals.h"

/* An input that tells no date was recorded before its file was written. */
static int64_t recorded_ns(const Invocation *invocation, const cJSON *result) {
        int64_t time_ns = member_time_ns(result, "firstSample");
        struct stat status;
        if (time_is_date(time_ns))
                return time_ns;

        time_ns = invocation->now_ns;
        FOREACH_ARRAY(path, invocation->operands, invocation->operand_count)
                if (stat(*path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mtim.tv_sec >= 0 &&
                    status.st_mtim.tv_sec < time_ns / NS_PER_SEC)
                        time_ns = (status.st_mtim.tv_sec + 1) * NS_PER_SEC;
        return time_ns;
}

static void print_heading(const cJSON *result) {
        int64_t before = json_member_integer(json_member(result, "beforeFocus"), "value");

        totals_suggest_processes(result);
        print_text(totals_describe(result).text);
        if (before > 0)
                printf("\nThese stacks have %.1f%% of the %s that all have. The shares below are of them "
                       "alone.",
                       100.0 * (double) json_member_integer(result, "total") / (double) before,
                       totals_format_weight(result, before).text);
        printf("\n\n");
}

static int print_tables(const cJSON *parameters, const cJSON *result) {
        if (json_member(result, "tree"))
                return report_print_tree(result, json_member(parameters, "callers"));

        if (json_member(result, "lines"))
                report_print_lines(result);
        else if (json_member(result, "callers") || json_member(result, "callees")) {
                report_print_callers(result);
                report_print_callees(result);
        } else {
                if (json_member(result, "sites"))
                        report_print_sites(result);
                if (json_member(result, "waits"))
                        report_print_waits(result);
                if (!json_member(result, "waits") || json_member(parameters, "inclusive"))
                        report_print_functions(result);
        }
        return 0;
}

static int read_flame(const Invocation *invocation, Picture *picture, Error *error, cJSON **ret_result) {
        _cleanup_(stack_diff_deinit) StackDiff stacks = { .is_one_profile = true };
        _cleanup_close_ int table_fd = stack_table_ask_for(invocation);
        if (table_fd < 0)
                return table_fd;

        int r = query_ask(invocation, METHOD_EXPORT, table_fd, error, ret_result);
        return r < 0 ? r : stack_diff_read(&stacks, table_fd, false) ?: stack_diff_draw(&stacks, picture);
}

static int run_flame(const Invocation *invocation, Error *error) {
        static const char *const other_tables[] = { "callers", "callees", "tree", "lines", "inclusive" };
        _cleanup_(box_list_deinit) BoxList boxes = { 0 };
        _cleanup_json_ cJSON *result = NULL;
        cJSON *parameters = invocation->job_parameters;
        size_t limit = (size_t) json_member_integer(parameters, "limit");

        FOREACH_ARRAY(table, other_tables, ELEMENTSOF(other_tables))
                if (json_member(parameters, *table))
                        return error_set(error, ERROR_USAGE,
                                         "--flame is a table of its own. Leave out --%s; --focus narrows it.",
                                         *table);
        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "limit");
        int r = read_flame(invocation, &boxes.picture, error, &result) ?: box_list_choose(&boxes, limit);
        if (r < 0)
                return r;

        /* They tell of the table, which nobody sees. */
        cJSON_DeleteItemFromObjectCaseSensitive(result, "format");
        cJSON_DeleteItemFromObjectCaseSensitive(result, "bytes");
        if (invocation->json)
                return box_list_print_json(&boxes, result);

        if (box_list_to_nodes(&boxes,
                              cJSON_AddArrayToObject(cJSON_AddObjectToObject(result, "tree"), "nodes")) < 0)
                return -ENOMEM;
        print_heading(result);
        return report_print_tree(result, false);
}

static int run(Invocation *invocation, Error *error) {
        _cleanup_json_ cJSON *result = NULL;
        cJSON *parameters = invocation->job_parameters;

        if (!invocation->json && !json_member(parameters, "limit") &&
            !json_add_integer(parameters, "limit", DEFAULT_ROWS))
                return -ENOMEM;
        if (json_member(invocation->own_parameters, "flame"))
                return run_flame(invocation, error);
        if (json_member(invocation->own_parameters, "by"))
                return error_set(error, ERROR_USAGE,
                                 "--by groups the stacks of --flame. Add that, or leave it out.");

        int r = query_ask(invocation, METHOD_REPORT, -1, error, &result);
        if (r < 0)
                return r;
        if (source_text_add(json_member(result, "lines"), recorded_ns(invocation, result)) < 0)
                return -ENOMEM;
        if (invocation->json)
                return quality_add_text(result) ?: print_json(result);

        print_heading(result);
        r = print_tables(parameters, result);
        quality_print(json_member(result, "quality"));
        return r;
}

const Verb report_verb = {
        .name = "report",
        .synopsis = "[INPUT]... [FLAGS]",
        .summary = "List the functions that took the most time, their callers, or their lines",
        .details = "With no INPUT it asks the daemon, by default for the last minute. Exclusive time is "
                   "spent in\n"
                   "the function itself; inclusive time adds all that it calls. A GLOB matches a whole "
                   "function,\n"
                   "or a whole MODULE!FUNCTION.",
        .examples = "  tracectl report --last 5min -n 10\n"
                    "  tracectl report --callers 'malloc*'\n"
                    "  tracectl report --memory growth --unit shop\n"
                    "  tracectl report --flame --by unit\n"
                    "  tracectl report --lines parse_json\n"
                    "  tracectl report incident.nettrace --pid 4242 --tree\n",
        .flags = FLAGS_SELECT | FLAGS_SAMPLES | FLAGS_REPORT,
        .operands = OPERANDS_INPUTS,
        .run = run,
};

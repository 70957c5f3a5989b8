#include <inttypes.h>
#include <stdio.h>

#include "convert/job/request.h"
#include "ctl/cli/print.h"
#include "ctl/cli/times.h"
#include "ctl/jobs/query.h"
#include "ctl/show/cells.h"

static void print_cost_headings(void) {
        printf("%10s %9s %12s ", "TIME ms", "IL BYTES", "NATIVE BYTES");
}

static void print_costs(const cJSON *row) {
        printf("%10s %9" PRId64 " %12" PRId64 " ", cell_milliseconds(row, "durationNs").text,
               json_member_integer(row, "ilBytes"), json_member_integer(row, "nativeBytes"));
}

static void print_groups(const cJSON *groups, const char *heading, int64_t limit) {
        const cJSON *row;
        int64_t shown = 0;

        printf("\n");
        print_cost_headings();
        printf("%8s  %s\n", "METHODS", heading);
        cJSON_ArrayForEach(row, groups) {
                if (limit > 0 && shown++ == limit) {
                        printf("%44sand %" PRId64 " more\n", "", cJSON_GetArraySize(groups) - limit);
                        break;
                }
                print_costs(row);
                printf("%8" PRId64 "  ", json_member_integer(row, "count"));
                print_text(json_member_text(row, "name"));
                printf("\n");
        }
}

static void print_methods(const cJSON *methods) {
        const cJSON *row;
        int tier_width = (int) strlen("TIER");

        cJSON_ArrayForEach(row, methods)
                tier_width = MAX(tier_width, (int) strlen(cell_word(row, "tier").text));
        print_cost_headings();
        printf("%8s  %-*s  %s\n", "PID", tier_width, "TIER", "METHOD");
        cJSON_ArrayForEach(row, methods) {
                print_costs(row);
                printf("%8" PRId64 "  %-*s  ", json_member_integer(row, "pid"), tier_width,
                       cell_word(row, "tier").text);
                print_text(json_member_text(row, "module"));
                printf("!");
                print_text(json_member_text(row, "name"));
                printf("\n");
        }
}

static void print_tables(const cJSON *result, int64_t limit) {
        int64_t count = json_member_integer(result, "count"),
                untimed = json_member_integer(result, "untimed");

        printf("%" PRId64 " methods compiled in %s ms, %s of IL to %s of native code, from %s to %s\n", count,
               cell_milliseconds(result, "durationNs").text, cell_size(result, "ilBytes").text,
               cell_size(result, "nativeBytes").text, member_local_time(result, "since").text,
               member_local_time(result, "until").text);
        if (untimed > 0)
                printf("%" PRId64
                       " have no time or IL size: their start is not in the selection, or the trace "
                       "lacks --clreventlevel verbose.\n",
                       untimed);
        print_groups(json_member(result, "tiers"), "TIER", 0);
        print_groups(json_member(result, "modules"), "MODULE", limit);
        printf("\n");
        if (limit > 0 && limit < count)
                printf("The %" PRId64 " that took longest; -n 0 lists all, in time order.\n", limit);
        print_methods(json_member(result, "methods"));
}

static int run(Invocation *invocation, Error *error) {
        return query_run(invocation, METHOD_JIT_STATS, print_tables, error);
}

const Verb jitstats_verb = {
        .name = "jitstats",
        .synopsis = "[INPUT]... [FLAGS]",
        .summary = "List the methods that .NET compiled, with totals by module and tier",
        .details = "With no INPUT it asks the daemon, by default for the last minute. To record the events:\n"
                   "tracectl start --dotnet jit, or from the program's start:\n"
                   "dotnet-trace collect --clrevents jit+loader --clreventlevel verbose -- PROGRAM",
        .examples = "  tracectl jitstats startup.nettrace\n"
                    "  tracectl jitstats startup.nettrace --until +2s -n 50\n",
        .flags = FLAGS_SELECT | FLAGS_STATS,
        .operands = OPERANDS_INPUTS,
        .run = run,
};

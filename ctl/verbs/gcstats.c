#include <inttypes.h>
#include <stdio.h>

#include "common/base/time-format.h"
#include "convert/job/request.h"
#include "ctl/cli/print.h"
#include "ctl/cli/times.h"
#include "ctl/jobs/query.h"
#include "ctl/show/cells.h"

static void print_process(const cJSON *process) {
        const cJSON *generations = json_member(process, "byGeneration"), *count;
        int generation = 0;

        printf("\n");
        print_label("Process");
        print_text(json_member_text(process, "process"));
        printf(" (pid %" PRId64 ")\n", json_member_integer(process, "pid"));

        print_label("Collected");
        cJSON_ArrayForEach(count, generations) {
                printf("%s%.0f of generation %d", generation > 0 ? ", " : "", count->valuedouble, generation);
                generation++;
        }
        printf("\n");

        print_label("Paused");
        printf("%s ms in %" PRId64 " pauses", cell_milliseconds(process, "totalPauseNs").text,
               json_member_integer(process, "pauses"));
        if (json_member(process, "pausedShare"))
                printf(", %.2f%% of the %s in which it was observed",
                       100 * cJSON_GetNumberValue(json_member(process, "pausedShare")),
                       format_span(json_member_integer(process, "observedNs")).text);
        printf("\n");
        print_label("Pause ms");
        printf("p50 %s, p90 %s, p99 %s, max %s\n", cell_milliseconds(process, "p50PauseNs").text,
               cell_milliseconds(process, "p90PauseNs").text, cell_milliseconds(process, "p99PauseNs").text,
               cell_milliseconds(process, "maxPauseNs").text);
        print_label("Allocated");
        printf("%s\n", json_member(process, "allocatedBytes")
                               ? cell_size(process, "allocatedBytes").text
                               : "not recorded; it needs --dotnet Microsoft-Windows-DotNETRuntime:0x1:5, or "
                                 "dotnet-trace's --clreventlevel verbose");
}

static void print_collections(const cJSON *collections) {
        const cJSON *row;
        bool any_partial = false;

        printf("%7s %7s  %-12s %3s %-17s %-15s %9s %10s %11s %10s %10s\n", "PID", "GC", "TIME", "GEN",
               "REASON", "TYPE", "PAUSE ms", "SUSPEND ms", "DURATION ms", "HEAP AFTER", "PROMOTED");
        cJSON_ArrayForEach(row, collections) {
                bool whole = cJSON_IsTrue(json_member(row, "whole"));
                any_partial |= !whole;
                printf("%7" PRId64 " %7" PRId64 "%c %-12s %3" PRId64 " %-17s %-15s %9s %10s %11s %10s %10s\n",
                       json_member_integer(row, "pid"), json_member_integer(row, "number"), whole ? ' ' : '*',
                       cell_time_of_day(row, "time").text, json_member_integer(row, "generation"),
                       cell_word(row, "reason").text, cell_word(row, "type").text,
                       cell_milliseconds(row, "pauseNs").text, cell_milliseconds(row, "suspendNs").text,
                       cell_milliseconds(row, "durationNs").text, cell_size(row, "heapAfterBytes").text,
                       cell_size(row, "promotedBytes").text);
        }
        if (any_partial)
                printf("\n* Some of its events are not in the selection, so its pause may have been "
                       "longer.\n");
}

static void print_tables(const cJSON *result, int64_t limit) {
        const cJSON *processes = json_member(result, "byProcess"), *process;
        int64_t count = json_member_integer(result, "count");

        printf("%" PRId64 " collections, from %s to %s\n", count, member_local_time(result, "since").text,
               member_local_time(result, "until").text);
        cJSON_ArrayForEach(process, processes)
                print_process(process);
        printf("\n");
        if (limit > 0 && limit < count)
                printf("The %" PRId64 " that paused longest; -n 0 lists all, in time order.\n", limit);
        print_collections(json_member(result, "collections"));
}

static int run(Invocation *invocation, Error *error) {
        return query_run(invocation, METHOD_GC_STATS, print_tables, error);
}

const Verb gcstats_verb = {
        .name = "gcstats",
        .synopsis = "[INPUT]... [FLAGS]",
        .summary = "List .NET garbage collections, with their pauses and heap sizes",
        .details = "With no INPUT it asks the daemon, by default for the last minute. To record the events:\n"
                   "tracectl start --dotnet gc, or dotnet-trace collect -p PID --clrevents gc "
                   "--clreventlevel verbose",
        .examples = "  tracectl gcstats app.nettrace\n"
                    "  tracectl gcstats host.trace.zip --pid 4242 --since +30s -n 5\n",
        .flags = FLAGS_SELECT | FLAGS_STATS,
        .operands = OPERANDS_INPUTS,
        .run = run,
};

#include "ctl/diff/print-changes.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "ctl/cli/print.h"
#include "ctl/diff/changes.h"
#include "ctl/show/report-tables.h"
#include "ctl/show/totals.h"

static void print_sides(const cJSON *base, const cJSON *current) {
        printf("Base: ");
        print_text(totals_describe(base).text);
        printf("\nNow:  ");
        print_text(totals_describe(current).text);
        printf("\n\n");
}

static void print_rates(const cJSON *current, double change, double base, double now) {
        double scale = json_member(current, "time") ? NS_PER_MS : 1;
        printf("%+10.1f %9.1f %9.1f", change / scale, base / scale, now / scale);
}

static void print_unit(const cJSON *base, const cJSON *current) {
        printf("\nIn ");
        print_text(json_member(current, "time") ? "milliseconds" : json_member_text(current, "unit"));
        printf(" %s.", diff_scale(base, current).is_rate ? "a second" : "in all, as an input has no times");
}

void print_changed_functions(const cJSON *base, const cJSON *current, const cJSON *changes) {
        const cJSON *functions = json_member(changes, "functions"), *function;

        print_sides(base, current);
        if (json_member_integer(changes, "changed") == 0) {
                printf("No function changed%s.\n",
                       diff_knows_noise(current) ? " by more than sampling noise" : "");
                return;
        }

        printf("%10s%10s%10s  FUNCTION\n", "CHANGE", "BASE", "NOW");
        cJSON_ArrayForEach(function, functions) {
                print_rates(current, (double) json_member_integer(function, "changeNsPerSec"),
                            (double) json_member_integer(function, "baseNsPerSec"),
                            (double) json_member_integer(function, "nsPerSec"));
                printf("  ");
                print_text(json_member_text(function, "name"));
                printf("\n");
        }
        print_unit(base, current);
        printf(" Changed: %" PRId64, json_member_integer(changes, "changed"));
        if (diff_knows_noise(current))
                printf("; within sampling noise, and left out: %" PRId64 ".\n",
                       json_member_integer(changes, "withinNoise"));
        else
                printf(", with sampling noise, as %s.\n", diff_is_of_waits(current)
                                                                  ? "waits are too uneven to tell it"
                                                                  : "the inputs do not count their samples");
}

static void print_box_rates(const cJSON *sides, const cJSON *node) {
        const cJSON *current = json_member(sides, "current");
        DiffScale scale = diff_scale(json_member(sides, "base"), current);
        double base = cJSON_GetObjectItem(node, "baseInclusive")->valuedouble / scale.base_seconds,
               now = cJSON_GetObjectItem(node, "inclusive")->valuedouble / scale.seconds;

        print_rates(current, now - base, base, now);
        printf(" %c ", cJSON_IsTrue(json_member(node, "withinNoise")) ? '~' : ' ');
}

int print_changed_boxes(const cJSON *base, const cJSON *current, const BoxList *boxes) {
        _cleanup_json_ cJSON *nodes = cJSON_CreateArray(), *sides = cJSON_CreateObject();

        if (!json_add(sides, "base", cJSON_Duplicate(base, true)) ||
            !json_add(sides, "current", cJSON_Duplicate(current, true)) ||
            box_list_to_nodes(boxes, nodes) < 0)
                return -ENOMEM;

        print_sides(base, current);
        printf("%10s%10s%10s   FUNCTION, WITH WHAT IT CALLS BELOW IT\n", "CHANGE", "BASE", "NOW");
        int r = report_print_nodes(sides, nodes, print_box_rates);
        print_unit(base, current);
        printf(" Each line includes what it calls.%s\n",
               diff_knows_noise(current) ? " A change with ~ is within sampling noise." : "");
        return r;
}

#include "ctl/diff/print-changes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/base/amounts.h"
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

static bool has_unit(const cJSON *result, const char *unit) {
        return streq(json_member_text(result, "unit") ?: "", unit);
}

/* Of a rate's cell. */
static int columns_of(const cJSON *current) {
        return has_unit(current, UNIT_BYTES) ? (int) strlen(" -1023.9 KiB") : 10;
}

static void print_rate(const cJSON *current, const char *sign, double rate) {
        char cell[sizeof(ShortText) + 1];
        ShortText number = format_rate(rate);

        if (has_unit(current, UNIT_BYTES))
                number = format_size((uint64_t) llround(rate));
        else if (has_unit(current, UNIT_NANOSECONDS))
                (void) snprintf(number.text, sizeof number.text, "%.1f", rate / NS_PER_MS);
        (void) snprintf(cell, sizeof cell, "%.1s%s", sign, number.text);
        printf(" %*s", columns_of(current) - 1, cell);
}

static void print_rates(const cJSON *current, double base, double now) {
        print_rate(current, now < base ? "-" : "+", fabs(now - base));
        print_rate(current, "", base);
        print_rate(current, "", now);
}

static void print_columns(const cJSON *current, const char *last) {
        int columns = columns_of(current);
        printf("%*s%*s%*s  %s\n", columns, "CHANGE", columns, "BASE", columns, "NOW", last);
}

static void print_unit(const cJSON *base, const cJSON *current) {
        printf("\nIn ");
        print_text(has_unit(current, UNIT_NANOSECONDS) ? "milliseconds" : json_member_text(current, "unit"));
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

        print_columns(current, "FUNCTION");
        cJSON_ArrayForEach(function, functions) {
                print_rates(current, cJSON_GetNumberValue(json_member(function, "base")),
                            cJSON_GetNumberValue(json_member(function, "now")));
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
                printf(", with sampling noise, as %s.\n",
                       diff_is_of_waits(current)             ? "waits are too uneven to tell it"
                       : json_member_text(current, "weight") ? "a field's values are too uneven to tell it"
                                                             : "the inputs do not count their samples");
}

static void print_box_rates(const cJSON *sides, const cJSON *node) {
        const cJSON *current = json_member(sides, "current");
        DiffScale scale = diff_scale(json_member(sides, "base"), current);
        double base = cJSON_GetObjectItem(node, "baseInclusive")->valuedouble / scale.base_seconds,
               now = cJSON_GetObjectItem(node, "inclusive")->valuedouble / scale.seconds;

        print_rates(current, base, now);
        printf(" %c ", cJSON_IsTrue(json_member(node, "withinNoise")) ? '~' : ' ');
}

int print_changed_boxes(const cJSON *base, const cJSON *current, const BoxList *boxes) {
        _cleanup_json_ cJSON *nodes = cJSON_CreateArray(), *sides = cJSON_CreateObject();

        if (!json_add(sides, "base", cJSON_Duplicate(base, true)) ||
            !json_add(sides, "current", cJSON_Duplicate(current, true)) ||
            box_list_to_nodes(boxes, nodes) < 0)
                return -ENOMEM;

        print_sides(base, current);
        print_columns(current, " FUNCTION, WITH WHAT IT CALLS BELOW IT");
        int r = report_print_nodes(sides, nodes, print_box_rates);
        print_unit(base, current);
        printf(" Each line includes what it calls.%s\n",
               diff_knows_noise(current) ? " A change with ~ is within sampling noise." : "");
        return r;
}

#include "ctl/show/chart.h"

#include <stdio.h>
#include <sys/ioctl.h>

#include "ctl/cli/print.h"
#include "ctl/cli/times.h"
#include "ctl/show/peak.h"
#include "ctl/show/totals.h"

#define ROWS 6
#define LEVELS 8
#define AXIS_COLUMNS 7
/* For a series' total and the start of its name. */
#define LABEL_COLUMNS 26
#define COLUMNS_WITHOUT_TERMINAL 120
#define MIN_BUCKETS 20
#define MAX_BUCKETS 200
#define MAX_BUCKET_COLUMNS 4
#define CONTAINER_ID_DIGITS 64
#define SHORT_ID_DIGITS 12
#define GAP "·"

typedef struct Chart {
        const cJSON *buckets;
        int count, columns_each;
        double top_cpus;
} Chart;

int chart_width(void) {
        struct winsize size;
        int columns = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0
                              ? size.ws_col
                              : COLUMNS_WITHOUT_TERMINAL;
        return MIN(MAX(columns - AXIS_COLUMNS - LABEL_COLUMNS, MIN_BUCKETS), MAX_BUCKETS);
}

static void print_cell(const Chart *chart, const char *cell) {
        for (int i = 0; i < chart->columns_each; i++)
                (void) fputs(cell, stdout);
}

/* Row `row` from the bottom, of bars that are `rows` high. `values` is NULL for the totals. */
static void print_row(const Chart *chart, const cJSON *values, int row, int rows) {
        static const char *const bars[LEVELS + 1] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
        const cJSON *bucket;
        int index = 0;

        cJSON_ArrayForEach(bucket, chart->buckets) {
                int64_t cpu_ns =
                        values ? json_array_number(values, index++) : json_member_integer(bucket, "cpuNs");
                double share = MIN(bucket_cpus(bucket, cpu_ns) / chart->top_cpus, 1);
                int level = MAX((int) (share * rows * LEVELS + 0.5), cpu_ns > 0) - row * LEVELS;
                bool is_gap = json_member_integer(bucket, "heldNs") == 0 && cpu_ns == 0;
                print_cell(chart, is_gap && row == 0 ? GAP : bars[MIN(MAX(level, 0), LEVELS)]);
        }
}

/* As fine as the labels are apart. */
static ShortText make_label(int64_t time_ns, int64_t apart_ns) {
        ShortText whole = format_local_time(time_ns), label;
        const char *time_of_day = whole.text + strlen("2026-12-25 ");

        if (!time_is_date(time_ns))
                return format_moment(time_ns);
        if (apart_ns >= NS_PER_DAY / 8)
                (void) snprintf(label.text, sizeof label.text, "%.11s", whole.text + strlen("2026-"));
        else
                (void) snprintf(label.text, sizeof label.text, "%.*s",
                                (int) (apart_ns % (60 * NS_PER_SEC) == 0 ? strlen("03:10")
                                       : apart_ns % NS_PER_SEC == 0      ? strlen("03:10:00")
                                                                         : strcspn(time_of_day, " ")),
                                time_of_day);
        return label;
}

static void print_axis(const Chart *chart, int64_t step_ns) {
        int64_t start_ns = member_time_ns(chart->buckets->child, "time");
        int every = chart->columns_each == 1 ? 20 : chart->columns_each == 2 ? 12 : 4, column = 0;
        const cJSON *bucket;

        printf("%*s└", AXIS_COLUMNS - 1, "");
        cJSON_ArrayForEach(bucket, chart->buckets) {
                bool has_label = (start_ns / step_ns + column++) % every == 0;
                for (int i = 0; i < chart->columns_each; i++)
                        (void) fputs(json_member_integer(bucket, "lost") > 0 ? "!"
                                     : has_label && i == 0                   ? "┬"
                                                                             : "─",
                                     stdout);
        }
        printf("\n");

        column = -AXIS_COLUMNS;
        for (int i = 0; i < chart->count; i++) {
                int64_t time_ns = start_ns + i * step_ns;
                if (time_ns / step_ns % every == 0)
                        column += printf("%*s%s", MAX(i * chart->columns_each - column, 0), "",
                                         make_label(time_ns, step_ns * every).text);
        }
        printf("\n");
}

/* `load` is in weight for each nanosecond. Weights that are no time are shown for each second. */
static ShortText format_load(const cJSON *result, double load) {
        const char *prefix = " kMGTPE";
        ShortText number;

        if (json_member(result, "time")) {
                (void) snprintf(number.text, sizeof number.text, "%.*f", load < 100 ? 2 : 0, load);
                return number;
        }
        for (load *= NS_PER_SEC; load >= 999.5 && prefix[1]; prefix++)
                load /= 1000;
        (void) snprintf(number.text, sizeof number.text, "%.3g%.*s", load, *prefix != ' ', prefix);
        return number;
}

static void print_unit_of_load(const cJSON *result) {
        const char *time = json_member_text(result, "time");

        print_text(!time ? json_member_text(result, "unit") : streq(time, "cpu") ? "CPUs" : "threads");
        printf("%s", time ? "" : " a second");
}

/* A container's id is cut as its runtime shows it, and `--container` takes that. */
static void print_series_name(const char *name) {
        if (strlen(name) == CONTAINER_ID_DIGITS && strspn(name, "0123456789abcdef") == CONTAINER_ID_DIGITS)
                printf("%.*s", SHORT_ID_DIGITS, name);
        else
                print_text(name);
}

static void print_peak(const cJSON *result, const cJSON *peak) {
        printf("\nPeak: %s to %s, at %s ", member_local_time(peak, "since").text,
               member_local_time(peak, "until").text,
               format_load(result, cJSON_GetNumberValue(json_member(peak, "cpus"))).text);
        print_unit_of_load(result);
        printf(" where %s is usual; mostly ",
               format_load(result, cJSON_GetNumberValue(json_member(peak, "usualCpus"))).text);
        print_series_name(json_member_text(peak, "name") ?: "?");
        printf(".\n");
}

void chart_print(const cJSON *result) {
        const cJSON *list = json_member(result, "series"), *item;
        int64_t step_ns = MAX(json_member_integer(result, "stepNs"), 1);
        Chart chart = { .buckets = json_member(result, "buckets"),
                        .top_cpus = json_member(result, "time") ? 0.01 : 1.0 / NS_PER_SEC };
        bool has_gaps = false;

        chart.count = cJSON_GetArraySize(chart.buckets);
        if (chart.count == 0)
                return;
        chart.columns_each = MAX(MIN(chart_width() / chart.count, MAX_BUCKET_COLUMNS), 1);
        cJSON_ArrayForEach(item, chart.buckets) {
                /* A sliver with one sample in it must not set the scale. */
                int64_t held_ns = json_member_integer(item, "heldNs");
                chart.top_cpus = MAX(chart.top_cpus, (double) json_member_integer(item, "cpuNs") /
                                                             (double) MAX(held_ns, step_ns / 2));
                has_gaps |= held_ns == 0;
        }

        print_text(totals_describe(result).text);
        printf("\n\n ");
        print_unit_of_load(result);
        printf("\n");
        for (int row = ROWS - 1; row >= 0; row--) {
                printf("%*s ┤", AXIS_COLUMNS - 2,
                       format_load(result, chart.top_cpus * (row + 1) / ROWS).text);
                print_row(&chart, NULL, row, ROWS);
                printf("\n");
        }
        print_axis(&chart, step_ns);
        cJSON_ArrayForEach(item, list) {
                printf("%*s", AXIS_COLUMNS, "");
                print_row(&chart, json_member(item, "cpuNs"), 0, 1);
                printf(" %5.1f%% ", totals_percent(result, json_member_integer(item, "totalNs")));
                print_series_name(json_member_text(item, "name") ?: "?");
                printf("\n");
        }

        printf("\nEach bar is %s.%s%s\n", format_span(step_ns).text,
               has_gaps ? " At " GAP " nothing was recorded." : "",
               json_member_integer(result, "lost") > 0 ? " At ! samples were lost." : "");
        if (json_member(result, "peak"))
                print_peak(result, json_member(result, "peak"));
}

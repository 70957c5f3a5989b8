#include "ctl/show/chart.h"

#include <stdio.h>
#include <sys/ioctl.h>

#include "convert/stream/event.h"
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
#define MAX_LISTED_MARKS 8

typedef struct Chart {
        const cJSON *result, *buckets;
        int64_t start_ns, step_ns;
        int count, columns_each;
        double top_load;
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

/* Row `row` from the bottom, of bars that are `rows` high. */
static void print_row(const Chart *chart, const double *values, int row, int rows) {
        static const char *const bars[LEVELS + 1] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
        const cJSON *bucket;

        cJSON_ArrayForEach(bucket, chart->buckets) {
                int64_t held_ns = json_member_integer(bucket, "heldNs");
                double value = *values++;
                double share = MIN(timeline_load(chart->result, value, held_ns) / chart->top_load, 1);
                int level = MAX((int) (share * rows * LEVELS + 0.5), value > 0) - row * LEVELS;
                bool is_gap = held_ns == 0 && value <= 0;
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

static void print_axis(const Chart *chart) {
        int64_t start_ns = chart->start_ns, step_ns = chart->step_ns;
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

static ShortText format_load(const cJSON *result, double load) {
        const char *prefix = " kMGTPE";
        ShortText number;

        if (json_member(result, "time")) {
                (void) snprintf(number.text, sizeof number.text, "%.*f", load < 100 ? 2 : 0, load);
                return number;
        }
        for (; load >= 999.5 && prefix[1]; prefix++)
                load /= 1000;
        (void) snprintf(number.text, sizeof number.text, "%.3g%.*s", load, *prefix != ' ', prefix);
        return number;
}

static void print_unit_of_load(const cJSON *result) {
        print_text(json_member_text(json_member(result, "axis"), "label") ?: "?");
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
               format_load(result, cJSON_GetNumberValue(json_member(peak, "load"))).text);
        print_unit_of_load(result);
        printf(" where %s is usual; mostly ",
               format_load(result, cJSON_GetNumberValue(json_member(peak, "usualLoad"))).text);
        print_series_name(json_member_text(peak, "name") ?: "?");
        printf(".\n");
}

static bool is_of_kind(const cJSON *mark, const char *kind) {
        return streq(json_member_text(mark, "kind") ?: "", kind);
}

static bool has_mark_in(const cJSON *first, Span span) {
        const char *kind = json_member_text(first, "kind") ?: "";

        for (const cJSON *mark = first; mark; mark = mark->next) {
                if (!is_of_kind(mark, kind))
                        continue;
                int64_t since_ns = member_time_ns(mark, "since");
                if (since_ns >= span.end_ns)
                        break;
                if (since_ns >= span.start_ns || member_time_ns(mark, "until") > span.start_ns)
                        return true;
        }
        return false;
}

/* A row for each kind, but for the two that the bars and the axis show. */
static void print_mark_rows(const Chart *chart, const cJSON *marks) {
        const cJSON *mark;

        cJSON_ArrayForEach(mark, marks) {
                const char *kind = json_member_text(mark, "kind") ?: "";
                const cJSON *first = marks->child;
                while (!is_of_kind(first, kind))
                        first = first->next;
                if (first != mark || streq(kind, "gap") || streq(kind, "loss"))
                        continue;

                printf("%*s", AXIS_COLUMNS, "");
                for (int i = 0; i < chart->count; i++) {
                        int64_t start_ns = chart->start_ns + i * chart->step_ns;
                        Span span = { .start_ns = start_ns, .end_ns = start_ns + chart->step_ns };
                        print_cell(chart, has_mark_in(first, span) ? "^" : " ");
                }
                printf("%*s", (int) strlen(" 100.0% "), "");
                print_text(kind);
                printf("\n");
        }
}

static size_t count_marks(const cJSON *marks, const char *kind) {
        const cJSON *mark;
        size_t count = 0;

        cJSON_ArrayForEach(mark, marks)
                count += is_of_kind(mark, kind);
        return count;
}

/* A kind that has many would hide the rare ones, which tell more. */
static void list_marks(const cJSON *marks) {
        const cJSON *mark;
        size_t left_out = 0;

        printf("%s", cJSON_GetArraySize(marks) > 0 ? "\n" : "");
        cJSON_ArrayForEach(mark, marks) {
                if (count_marks(marks, json_member_text(mark, "kind") ?: "") > MAX_LISTED_MARKS) {
                        left_out++;
                        continue;
                }
                printf("%s: ", member_local_time(mark, "since").text);
                print_text(json_member_text(mark, "label") ?: "?");
                printf("\n");
        }
        if (left_out > 0)
                printf("%zu marks are not listed. Narrow the window, or see them with --json.\n", left_out);
}

static int print_series(const Chart *chart, const cJSON *series) {
        _cleanup_free_ double *values = timeline_values(chart->result, series);
        if (!values)
                return -ENOMEM;

        printf("%*s", AXIS_COLUMNS, "");
        print_row(chart, values, 0, 1);
        printf(" %5.1f%% ", totals_percent(chart->result, json_member_integer(series, "total")));
        print_series_name(json_member_text(series, "name") ?: "?");
        printf("\n");
        return 0;
}

int chart_print(const cJSON *result) {
        const cJSON *list = json_member(result, "series"), *marks = json_member(result, "marks"), *item;
        _cleanup_free_ double *values = timeline_values(result, NULL);
        Chart chart = { .result = result,
                        .buckets = json_member(result, "buckets"),
                        .step_ns = MAX(json_member_integer(result, "stepNs"), 1),
                        .top_load = json_member(result, "time") ? 0.01 : 1 };
        bool has_gaps = false;

        if (!values)
                return -ENOMEM;
        cJSON_ArrayForEach(item, chart.buckets) {
                /* A sliver with one sample in it must not set the scale. */
                int64_t held_ns = json_member_integer(item, "heldNs");
                double load = timeline_load(result, values[chart.count++], MAX(held_ns, chart.step_ns / 2));
                chart.top_load = MAX(chart.top_load, load);
                has_gaps |= held_ns == 0;
        }
        if (chart.count == 0)
                return 0;
        chart.start_ns = member_time_ns(chart.buckets->child, "time");
        chart.columns_each = MAX(MIN(chart_width() / chart.count, MAX_BUCKET_COLUMNS), 1);

        print_text(totals_describe(result).text);
        printf("\n\n ");
        print_unit_of_load(result);
        printf("\n");
        for (int row = ROWS - 1; row >= 0; row--) {
                printf("%*s ┤", AXIS_COLUMNS - 2,
                       format_load(result, chart.top_load * (row + 1) / ROWS).text);
                print_row(&chart, values, row, ROWS);
                printf("\n");
        }
        print_axis(&chart);
        cJSON_ArrayForEach(item, list)
                if (print_series(&chart, item) < 0)
                        return -ENOMEM;
        print_mark_rows(&chart, marks);

        printf("\nEach bar is %s.%s%s\n", format_span(chart.step_ns).text,
               has_gaps ? " At " GAP " nothing was recorded." : "",
               json_member_integer(result, "lost") > 0 ? " At ! samples were lost." : "");
        list_marks(marks);
        if (json_member(result, "peak"))
                print_peak(result, json_member(result, "peak"));
        return 0;
}

#include "ctl/show/chart.h"

#include <stdio.h>
#include <sys/ioctl.h>

#include "common/base/amounts.h"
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
#define SUM "(sum)"
#define MAX_LISTED_MARKS 8
/* The height of a bar in which nothing was recorded. */
#define NO_HEIGHT (-1.0)
#define MIN_TOP_THREADS 0.01
#define MIN_TOP_RATE 1e-9

typedef struct Chart {
        const cJSON *result, *buckets;
        int64_t start_ns, step_ns;
        int count, columns_each;
        bool is_of_level; /* its bars are peaks, and not rates */
        double top;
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

/* Row `row` from the bottom, of bars that are `rows` high at `top`. */
static void print_row(const Chart *chart, const double *heights, double top, int row, int rows) {
        static const char *const bars[LEVELS + 1] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };

        FOREACH_ARRAY(height, heights, (size_t) chart->count) {
                double share = MIN(MAX(*height, 0) / top, 1);
                int level = MAX((int) (share * rows * LEVELS + 0.5), *height > 0) - row * LEVELS;
                print_cell(chart, *height < 0 && row == 0 ? GAP : bars[MIN(MAX(level, 0), LEVELS)]);
        }
}

/* These give a height for each bucket, of one series or of all for NULL; or NULL. The caller frees them. */
static double *heights_of_rates(const Chart *chart, const cJSON *series) {
        double *heights = timeline_values(chart->result, series), *height = heights;
        const cJSON *bucket;

        cJSON_ArrayForEach(bucket, (heights ? chart->buckets : NULL)) {
                int64_t held_ns = json_member_integer(bucket, "heldNs");
                *height = held_ns == 0 && *height <= 0 ? NO_HEIGHT
                                                       : timeline_load(chart->result, *height, held_ns);
                height++;
        }
        return heights;
}

static double *heights_of_level(const Chart *chart, const cJSON *series) {
        const cJSON *peaks = json_member(series, "peaks"), *times = json_member(series, "heldNs"), *bucket;
        const cJSON *own_peak = peaks ? peaks->child : NULL, *own_time = times ? times->child : NULL;
        double *heights = calloc((size_t) chart->count + 1, sizeof *heights), *height = heights;

        cJSON_ArrayForEach(bucket, (heights ? chart->buckets : NULL)) {
                const cJSON *peak = series ? own_peak : json_member(bucket, "peak");
                const cJSON *held = series ? own_time : json_member(bucket, "heldNs");
                *height++ = peak && !cJSON_IsNull(peak) && (!held || held->valuedouble > 0)
                                    ? peak->valuedouble
                                    : NO_HEIGHT;
                own_peak = own_peak ? own_peak->next : NULL;
                own_time = own_time ? own_time->next : NULL;
        }
        return heights;
}

static double *heights_of(const Chart *chart, const cJSON *series) {
        return (chart->is_of_level ? heights_of_level : heights_of_rates)(chart, series);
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

/* In five columns. */
static ShortText format_load(const cJSON *result, double load) {
        bool is_binary = streq(json_member_text(result, "unit") ?: "", UNIT_BYTES);
        const char *prefix = is_binary ? " KMGTPE" : " kMGTPE";
        ShortText number;

        if (json_member(result, "time")) {
                (void) snprintf(number.text, sizeof number.text, "%.*f", load < 100 ? 2 : 0, load);
                return number;
        }
        for (; load >= 999.5 && prefix[1]; prefix++)
                load /= is_binary ? 1024 : 1000;
        if (is_binary && *prefix != ' ')
                (void) snprintf(number.text, sizeof number.text, "%.*f%ci", load < 9.95, load, *prefix);
        else if (load > 0 && load < 0.1)
                (void) snprintf(number.text, sizeof number.text, load < 0.001 ? "%.0e" : "%.3f", load);
        else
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
                printf("%*s", (int) strlen(chart->is_of_level ? " 1000.0 MiB " : " 100.0% "), "");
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

static bool has_basis(const cJSON *series, const char *basis) {
        return streq(json_member_text(series, "basis") ?: "", basis);
}

static ShortText format_member(const cJSON *object, const char *key, const char *unit) {
        return format_amount(json_member_integer(object, key), unit);
}

static int print_series(const Chart *chart, const cJSON *series) {
        _cleanup_free_ double *heights = heights_of(chart, series);
        if (!heights)
                return -ENOMEM;

        /* A level's row is scaled to itself, or a small one's climb would not show beside a big one. */
        double own_top = (double) json_member_integer(series, "highest");
        printf("%*s", AXIS_COLUMNS, "");
        print_row(chart, heights, chart->is_of_level ? MAX(own_top, 1) : chart->top, 0, 1);
        if (chart->is_of_level)
                printf(" %10s ", format_member(series, "highest", UNIT_BYTES).text);
        else
                printf(" %5.1f%% ", totals_percent(chart->result, json_member_integer(series, "total")));
        print_series_name(json_member_text(series, "name") ?: "?");
        printf("%s\n", has_basis(series, "sum") ? " " SUM : "");
        return 0;
}

static int print_other_level(const Chart *chart, const cJSON *level) {
        _cleanup_free_ double *heights = heights_of_level(chart, level);
        if (!heights)
                return -ENOMEM;

        double top = (double) json_member_integer(level, "highest");
        printf("%*s", AXIS_COLUMNS, "");
        print_row(chart, heights, MAX(top, 1), 0, 1);
        printf(" %6s ", format_member(level, "highest", json_member_text(level, "unit") ?: "").text);
        print_text(json_member_text(level, "label") ?: "?");
        printf("\n");
        return 0;
}

static void print_heading(const Chart *chart) {
        const cJSON *result = chart->result;

        if (chart->is_of_level) {
                printf("Resident memory of up to %s, and %s on average, ",
                       format_member(result, "highest", UNIT_BYTES).text,
                       format_member(result, "total", UNIT_BYTES).text);
                printf("from %s to %s\n\n bytes%s\n", member_local_time(result, "since").text,
                       member_local_time(result, "until").text, has_basis(result, "sum") ? " " SUM : "");
                return;
        }
        print_text(totals_describe(result).text);
        printf("\n\n ");
        print_unit_of_load(result);
        printf("\n");
}

static void explain_bases(const cJSON *result) {
        const cJSON *list = json_member(result, "series"), *series;
        bool has_cgroup = false;

        cJSON_ArrayForEach(series, list)
                has_cgroup |= has_basis(series, "cgroup");
        if (has_basis(result, "sum"))
                printf("A " SUM " is of processes, so a page that they share counts once for each.\n");
        if (has_cgroup)
                printf("A row with no " SUM " is its cgroup's own anonymous and shared memory, without the "
                       "page cache.\n");
}

static void explain(const Chart *chart, bool has_gaps) {
        const cJSON *result = chart->result;

        printf("\nEach bar is %s%s.%s%s\n", chart->is_of_level ? "the highest in " : "",
               format_span(chart->step_ns).text, has_gaps ? " At " GAP " nothing was recorded." : "",
               json_member_integer(result, "lost") > 0 ? " At ! samples were lost." : "");
        if (chart->is_of_level || json_member(result, "levels"))
                printf("A row %sis drawn up to its own highest, which stands beside it.\n",
                       chart->is_of_level ? "" : "of the thread pool ");
        explain_bases(result);
}

static void print_climb(const cJSON *climb) {
        printf("\nClimb: %s to %s, ", member_local_time(climb, "since").text,
               member_local_time(climb, "until").text);
        print_series_name(json_member_text(climb, "name") ?: "?");
        printf(" from %s to %s.\n", format_member(climb, "from", UNIT_BYTES).text,
               format_member(climb, "to", UNIT_BYTES).text);
}

/* A sliver with one sample in it must not set the scale. */
static double find_top(const Chart *chart, const double *heights) {
        double top = json_member(chart->result, "time") ? MIN_TOP_THREADS : MIN_TOP_RATE;
        const cJSON *bucket;

        cJSON_ArrayForEach(bucket, chart->buckets) {
                double held_ns = (double) MAX(json_member_integer(bucket, "heldNs"), 1);
                double height = *heights++;
                if (!chart->is_of_level)
                        height *= MIN(2 * held_ns / (double) chart->step_ns, 1);
                top = MAX(top, height);
        }
        return top;
}

int chart_print(const cJSON *result) {
        const cJSON *list = json_member(result, "series"), *marks = json_member(result, "marks"), *item;
        const cJSON *levels = json_member(result, "levels");
        Chart chart = { .result = result,
                        .buckets = json_member(result, "buckets"),
                        .count = cJSON_GetArraySize(json_member(result, "buckets")),
                        .step_ns = MAX(json_member_integer(result, "stepNs"), 1),
                        .is_of_level = json_member(result, "level") };
        bool has_gaps = false;

        if (chart.count == 0)
                return 0;
        _cleanup_free_ double *heights = heights_of(&chart, NULL);
        if (!heights)
                return -ENOMEM;
        cJSON_ArrayForEach(item, chart.buckets)
                has_gaps |= json_member_integer(item, "heldNs") == 0;
        chart.top = find_top(&chart, heights);
        chart.start_ns = member_time_ns(chart.buckets->child, "time");
        chart.columns_each = MAX(MIN(chart_width() / chart.count, MAX_BUCKET_COLUMNS), 1);

        print_heading(&chart);
        for (int row = ROWS - 1; row >= 0; row--) {
                printf("%*s ┤", AXIS_COLUMNS - 2, format_load(result, chart.top * (row + 1) / ROWS).text);
                print_row(&chart, heights, chart.top, row, ROWS);
                printf("\n");
        }
        print_axis(&chart);
        cJSON_ArrayForEach(item, list)
                if (print_series(&chart, item) < 0)
                        return -ENOMEM;
        cJSON_ArrayForEach(item, levels)
                if (print_other_level(&chart, item) < 0)
                        return -ENOMEM;
        print_mark_rows(&chart, marks);

        explain(&chart, has_gaps);
        list_marks(marks);
        if (json_member(result, "peak"))
                print_peak(result, json_member(result, "peak"));
        if (json_member(result, "climb"))
                print_climb(json_member(result, "climb"));
        return 0;
}

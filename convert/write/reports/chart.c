/* The samples' values over time, for the biggest programs, units, containers or hosts, as members of the
 * job's result. */
#include <stdio.h>

#include "common/base/time-format.h"
#include "convert/payload/summed-events.h"
#include "convert/write/reports/chart-grid.h"
#include "convert/write/reports/chart-marks.h"
#include "convert/write/reports/chart-resident.h"

#define DEFAULT_BUCKETS 100
#define DEFAULT_SERIES 5
#define MAX_SERIES 100
/* Of all series together. It bounds the reply. */
#define MAX_FIGURES 200000
#define OTHERS_NAME "(others)"
#define GAPS_NAME "(estimated in gaps)"
/* The grid's first row. */
#define LOSS_ROW 0

/* The processes of one group share a row. One that awaits its name has its own. */
typedef struct ChartRow {
        uint32_t process; /* the first */
        uint64_t total;
} ChartRow;

typedef struct Series {
        uint32_t name;
        uint64_t total;
} Series;

typedef struct ChartWriter {
        Writer writer;
        ChartGrid grid;
        ChartMarks marks;
        LevelHistory levels;
        Span planned;
        int64_t first_ns, covered_ns;
        ARRAY(ChartRow) rows;
        ARRAY(uint32_t) row_of_process; /* LOSS_ROW until it is known */
        IdMap row_of_group;             /* by host and name */
        Interner names;
        ARRAY(Series) series;
} ChartWriter;

/* What is shown: a line for each series, then those of the others, the losses and the gaps. */
typedef struct Table {
        uint64_t *sums;
        size_t shown, count;
        int64_t start_ns;
} Table;

enum {
        LINE_OTHERS,
        LINE_LOSSES,
        LINE_GAPS,
        EXTRA_LINE_COUNT
};

static uint64_t *table_line(const Table *table, size_t line) {
        return table->sums + line * table->count;
}

static void table_deinit(Table *table) {
        free(table->sums);
}

static Span bucket_span(const ChartWriter *chart, const Table *table, size_t column) {
        int64_t start_ns = table->start_ns + (int64_t) column * chart->grid.step_ns;
        return (Span){ .start_ns = start_ns,
                       .end_ns = start_ns + MIN(chart->grid.step_ns, INT64_MAX - start_ns) };
}

static int64_t plan(Writer *writer, Span known) {
        ChartWriter *chart = (ChartWriter *) writer;
        const ChartOptions *options = &writer->options.chart;

        chart->grid.fixed_step_ns = options->step_ns;
        chart->grid.max_steps = options->step_ns > 0 ? MAX_CHART_STEPS : options->buckets ?: DEFAULT_BUCKETS;
        chart->planned = known.start_ns < known.end_ns ? known : (Span){ .start_ns = 0, .end_ns = 1 };
        writer->time_kinds |= writer->options.report.of_waits ? 1U << VALUE_BLOCKED : 0;
        /* A summary knows no pids. */
        return chart_grid_cover(&chart->grid, chart->planned) == 0 && !options->tells_pids
                       ? chart->grid.grain_ns
                       : 0;
}

static int begin(Writer *writer, int64_t start_ns) {
        ChartWriter *chart = (ChartWriter *) writer;

        chart->first_ns = chart->covered_ns = start_ns;
        return ARRAY_APPEND(&chart->rows, (ChartRow){ 0 });
}

static int cover(ChartWriter *chart, Span span, Error *error) {
        int r = chart_grid_cover(&chart->grid, chart->planned) ?: chart_grid_cover(&chart->grid, span);
        if (r == -E2BIG)
                return error_set(error, r,
                                 "the window has over %d steps of %s. Give a longer --step, or a shorter "
                                 "window.",
                                 MAX_CHART_STEPS, format_span(chart->grid.step_ns).text);

        int64_t rest_ns = chart->grid.step_ns - 1 - (span.end_ns - 1) % chart->grid.step_ns;
        chart->covered_ns = span.end_ns + MIN(rest_ns, INT64_MAX - span.end_ns);
        return r;
}

static int put_name(ChartWriter *chart, uint32_t process, uint32_t *ret_name) {
        const Catalog *catalog = chart->writer.catalog;
        return group_put_name(catalog, catalog_process(catalog, process), chart->writer.options.by,
                              &chart->names, ret_name);
}

static int add_row(ChartWriter *chart, uint32_t id, uint32_t *ret_row) {
        const Process *process = catalog_process(chart->writer.catalog, id);

        if (!process_awaits_name(process)) {
                uint32_t name;
                if (put_name(chart, id, &name) < 0)
                        return -ENOMEM;

                uint64_t key = (uint64_t) process->host << 32 | name;
                *ret_row = (uint32_t) id_map_get_number(&chart->row_of_group, key);
                if (*ret_row != LOSS_ROW)
                        return 0;
                if (id_map_put_number(&chart->row_of_group, key, chart->rows.count) < 0)
                        return -ENOMEM;
        }
        *ret_row = (uint32_t) chart->rows.count;
        return ARRAY_APPEND(&chart->rows, (ChartRow){ .process = id });
}

static int add_sample(ChartWriter *chart, const Sample *sample, int64_t time_ns) {
        const Catalog *catalog = chart->writer.catalog;
        uint32_t process = catalog_thread(catalog, sample->thread)->process;

        while (chart->row_of_process.count <= process)
                if (ARRAY_APPEND(&chart->row_of_process, LOSS_ROW) < 0)
                        return -ENOMEM;
        uint32_t *row = &chart->row_of_process.items[process];
        if (*row == LOSS_ROW && add_row(chart, process, row) < 0)
                return -ENOMEM;

        uint64_t amount = sample_total(sample);
        chart->rows.items[*row].total += amount;
        if (!sample_is_stretch(sample) || amount == 0)
                return chart_grid_add(&chart->grid, *row, time_ns, amount);

        /* It fills the time that it took. What it claims before the chart's start is put there. */
        uint64_t length_ns = MIN(amount, (uint64_t) (time_ns + 1 - chart->first_ns));
        Span stretch = { .start_ns = time_ns + 1 - (int64_t) length_ns, .end_ns = time_ns + 1 };
        if (amount > length_ns &&
            chart_grid_add(&chart->grid, *row, stretch.start_ns, amount - length_ns) < 0)
                return -ENOMEM;
        return chart_grid_add_span(&chart->grid, *row, stretch);
}

static int note(Writer *writer, const Event *event) {
        ChartWriter *chart = (ChartWriter *) writer;

        int r = level_history_note(&chart->levels, writer, event, chart->grid.grain_ns);
        if (r <= 0)
                return r;

        Span window = writer->levels.window;
        bool is_within = event->time_ns >= window.start_ns && event->time_ns < window.end_ns;
        writer->has_emitted |= writer->options.chart.is_of_resident ||
                               (writer->options.report.of_waits && is_within && chart->levels.rows.count > 0);
        return 0;
}

static int add(Writer *writer, const Event *event, Error *error) {
        ChartWriter *chart = (ChartWriter *) writer;
        int64_t time_ns = MAX(event->time_ns, chart->first_ns);

        if (event->kind != EVENT_SAMPLE &&
            chart_marks_add(&chart->marks, writer->catalog, event, chart->first_ns) < 0)
                return -ENOMEM;
        if (event->kind == EVENT_RECORD ||
            (event->kind == EVENT_SAMPLE && writer->options.chart.is_of_resident))
                return 0;

        int r = time_ns < chart->covered_ns
                        ? 0
                        : cover(chart, (Span){ .start_ns = chart->first_ns, .end_ns = time_ns + 1 }, error);
        if (r < 0)
                return r;
        return event->kind == EVENT_LOSS
                       ? chart_grid_add(&chart->grid, LOSS_ROW, time_ns, event->loss.samples)
                       : add_sample(chart, &event->sample, time_ns);
}

static int compare_series(const void *a, const void *b) {
        const Series *x = a, *y = b;
        return CMP(y->total, x->total) ?: CMP(x->name, y->name);
}

/* Gives each row's name. */
static int rank_series(ChartWriter *chart, uint32_t *names) {
        for (size_t row = LOSS_ROW + 1; row < chart->rows.count; row++) {
                if (put_name(chart, chart->rows.items[row].process, &names[row]) < 0)
                        return -ENOMEM;
                while (chart->series.count <= names[row]) {
                        Series series = { .name = (uint32_t) chart->series.count };
                        if (ARRAY_APPEND(&chart->series, series) < 0)
                                return -ENOMEM;
                }
                chart->series.items[names[row]].total += chart->rows.items[row].total;
        }
        ARRAY_SORT(&chart->series, compare_series);
        return 0;
}

/* Each host's mean load, in the parts of the buckets that it missed. */
static void estimate_gaps(const ChartWriter *chart, const Table *table) {
        const Coverage *coverage = &chart->writer.coverage;
        uint64_t *amounts = table_line(table, table->shown + LINE_GAPS);

        ARRAY_FOREACH(host, &coverage->hosts) {
                uint64_t weight = 0;
                if (host->gap_ns == 0)
                        continue;
                ARRAY_FOREACH(row, &chart->rows)
                        if (row->total > 0 &&
                            catalog_process(chart->writer.catalog, row->process)->host == host->host)
                                weight += row->total;
                for (size_t column = 0; column < table->count; column++)
                        amounts[column] += coverage_estimate(
                                host, weight,
                                coverage_gap_ns(coverage, host, bucket_span(chart, table, column)));
        }
}

static size_t max_series(const ChartWriter *chart, const Table *table) {
        size_t wanted = MIN(chart->writer.options.limit ?: DEFAULT_SERIES, MAX_SERIES);
        return MIN(wanted, MAX_FIGURES / table->count / (chart->writer.options.chart.is_of_resident ? 2 : 1));
}

static int make_table(ChartWriter *chart, Span window, Table *table) {
        _cleanup_free_ uint32_t *lines = calloc(chart->rows.count + 1, sizeof *lines);
        if (!lines || rank_series(chart, lines) < 0)
                return -ENOMEM;

        table->count = chart_grid_count_steps(&chart->grid, window);
        table->start_ns = window.start_ns - window.start_ns % chart->grid.step_ns;
        table->shown = MIN(chart->series.count, max_series(chart, table));

        lines[LOSS_ROW] = (uint32_t) table->shown + LINE_LOSSES;
        for (size_t row = LOSS_ROW + 1; row < chart->rows.count; row++) {
                uint32_t rank = 0;
                while (rank < table->shown && chart->series.items[rank].name != lines[row])
                        rank++;
                lines[row] = rank;
        }
        if (chart_grid_sum(&chart->grid, window, lines, table->shown + EXTRA_LINE_COUNT, &table->sums) < 0)
                return -ENOMEM;
        estimate_gaps(chart, table);
        return 0;
}

/* For the members that are named for time. */
static int64_t as_time(const Writer *writer, uint64_t value) {
        return writer->options.chart.is_of_event && !writer_time_kind(writer) ? 0 : (int64_t) value;
}

static bool add_buckets(const ChartWriter *chart, const Table *table, cJSON *result) {
        const Writer *writer = &chart->writer;
        const uint64_t *losses = table_line(table, table->shown + LINE_LOSSES),
                       *gaps = table_line(table, table->shown + LINE_GAPS);
        cJSON *list = cJSON_AddArrayToObject(result, "buckets");

        for (size_t column = 0; column < table->count; column++) {
                Span span = bucket_span(chart, table, column);
                uint64_t value = 0;
                for (size_t line = 0; line <= table->shown + LINE_OTHERS; line++)
                        value += table_line(table, line)[column];

                cJSON *bucket = cJSON_CreateObject();
                if (!json_add(list, NULL, bucket) || !json_add_time(bucket, "time", span.start_ns) ||
                    !json_add_integer(bucket, "value", (int64_t) value) ||
                    !json_add_integer(bucket, "cpuNs", as_time(writer, value + gaps[column])) ||
                    !json_add_integer(bucket, "heldNs", spans_length_ns(&writer->coverage.held, span)) ||
                    !json_add_integer(bucket, "lost", (int64_t) losses[column]))
                        return false;
        }
        return true;
}

static uint64_t total_of_line(const Table *table, size_t line) {
        uint64_t total = 0;
        FOREACH_ARRAY(amount, table_line(table, line), table->count)
                total += *amount;
        return total;
}

static bool add_series(const ChartWriter *chart, const Table *table, size_t line, cJSON *list) {
        const Writer *writer = &chart->writer;
        bool is_others = line == table->shown + LINE_OTHERS;
        cJSON *series = cJSON_CreateObject();

        if (!json_add(list, NULL, series))
                return false;
        if (line < table->shown
                    ? !group_to_json(series, writer->options.by,
                                     interner_get_text(&chart->names, chart->series.items[line].name))
                    : !json_add_text(series, "name", is_others ? OTHERS_NAME : GAPS_NAME) ||
                              !select_to_json(series, NULL, NULL))
                return false;

        cJSON *values = cJSON_AddArrayToObject(series, "values"),
              *times = cJSON_AddArrayToObject(series, "cpuNs");
        FOREACH_ARRAY(amount, table_line(table, line), table->count)
                if (!json_add_integer(values, NULL, (int64_t) *amount) ||
                    !json_add_integer(times, NULL, as_time(writer, *amount)))
                        return false;

        uint64_t total = total_of_line(table, line);
        return json_add_text(series, "kind",
                             line < table->shown ? "group"
                             : is_others         ? "others"
                                                 : "estimate") &&
               json_add_integer(series, "total", (int64_t) total) &&
               json_add_integer(series, "totalNs", as_time(writer, total));
}

static bool add_all_series(const ChartWriter *chart, const Table *table, cJSON *result) {
        cJSON *list = cJSON_AddArrayToObject(result, "series");

        for (size_t line = 0; line < MIN(table->shown + 1, chart->series.count); line++)
                if (!add_series(chart, table, line, list))
                        return false;
        return total_of_line(table, table->shown + LINE_GAPS) == 0 ||
               add_series(chart, table, table->shown + LINE_GAPS, list);
}

/* Time for each unit of time is a number of threads, and only those that run are CPUs. */
static bool add_axis(const Writer *writer, cJSON *result) {
        const char *time = writer_time_kind(writer), *unit = writer_unit(writer);
        bool is_span = streq(unit, UNIT_NANOSECONDS);
        bool is_of_waits = time ? streq(time, value_types[VALUE_BLOCKED].name)
                                : is_span && summed_name_is_of_waits(writer_value_type(writer).name);
        cJSON *axis = cJSON_AddObjectToObject(result, "axis");
        char rate[128];

        (void) snprintf(rate, sizeof rate, "%.100s a second", is_span ? "seconds" : unit);
        return json_add_text(axis, "label",
                             is_of_waits                                ? "waiting threads"
                             : !time                                    ? rate
                             : streq(time, value_types[VALUE_CPU].name) ? "CPUs"
                                                                        : "threads") &&
               json_add_integer(axis, "scale", time || is_span ? 1 : NS_PER_SEC);
}

/* Other levels are shown beside the time that threads waited, which they may explain. */
static int add_figures(ChartWriter *chart, const Table *table, Span window, cJSON *result, Error *error) {
        const Writer *writer = &chart->writer;
        const char *time = writer_time_kind(writer);
        const ChartSteps steps = { .window = window,
                                   .start_ns = table->start_ns,
                                   .step_ns = chart->grid.step_ns,
                                   .count = table->count };

        if (level_history_end(&chart->levels, writer) < 0 ||
            !json_add_integer(result, "stepNs", steps.step_ns))
                return -ENOMEM;
        if (writer->options.chart.is_of_resident)
                return chart_resident_to_json(&chart->levels, writer, &steps,
                                              table_line(table, table->shown + LINE_LOSSES),
                                              max_series(chart, table), result, error);
        if (!add_axis(writer, result) || !add_buckets(chart, table, result) ||
            !add_all_series(chart, table, result))
                return -ENOMEM;
        return time && !streq(time, value_types[VALUE_CPU].name)
                       ? level_lines_to_json(&chart->levels, &steps, result)
                       : 0;
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        ChartWriter *chart = (ChartWriter *) writer;
        _cleanup_(table_deinit) Table table = { 0 };

        /* A summary does not know its processes. */
        static const char *const unknown[] = { "processes", "processCount", "programs", "programCount" };
        FOREACH_ARRAY(key, unknown, ELEMENTSOF(unknown))
                cJSON_DeleteItemFromObjectCaseSensitive(result, *key);

        window.end_ns = MAX(window.end_ns, window.start_ns + 1);
        int r = cover(chart, window, error) ?: make_table(chart, window, &table);
        if (r < 0)
                return r;
        r = add_figures(chart, &table, window, result, error);
        return r < 0 ? r : chart_marks_to_json(&chart->marks, writer, result);
}

static void deinit(Writer *writer) {
        ChartWriter *chart = (ChartWriter *) writer;

        chart_grid_deinit(&chart->grid);
        chart_marks_deinit(&chart->marks);
        level_history_deinit(&chart->levels);
        ARRAY_DEINIT(&chart->rows);
        ARRAY_DEINIT(&chart->row_of_process);
        ARRAY_DEINIT(&chart->series);
        id_map_deinit(&chart->row_of_group);
        interner_deinit(&chart->names);
}

const WriterType chart_writer = { .size_bytes = sizeof(ChartWriter),
                                  .begin = begin,
                                  .add = add,
                                  .finish = finish,
                                  .deinit = deinit,
                                  .note = note,
                                  .takes_marks = true,
                                  .plan = plan };

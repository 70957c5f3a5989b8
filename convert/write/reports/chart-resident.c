#include "convert/write/reports/chart-resident.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/time-format.h"

#define OTHERS_NAME "(others)"
#define HOW_TO_RECORD "A daemon's chunks have it with RecordMemory=yes, the default; exports do not."

/* What a figure is made of, from the truest to the roughest. */
typedef enum Basis {
        BASIS_CGROUP,
        BASIS_PROCESS,
        BASIS_SUM,
} Basis;

static const char *const basis_names[] = {
        [BASIS_CGROUP] = "cgroup", [BASIS_PROCESS] = "process", [BASIS_SUM] = "sum"
};

typedef struct Series {
        uint32_t id;
        const LevelRow *latest;
        int64_t end_ns; /* of that row */
        const char *name;
        __uint128_t integral;
        uint64_t size; /* by which it ranks: its highest part, or its mean if that is more */
} Series;

typedef struct HostTime {
        uint32_t host;
        Spans recorded;
        int64_t *held_ns; /* in each step */
} HostTime;

typedef struct Plot {
        LevelHistory *history;
        const Writer *writer;
        const ChartSteps *steps;
        Spans recorded; /* by any host */
        ARRAY(HostTime) hosts;
        Interner names, series_keys;
        ARRAY(Series) series;
        uint32_t *series_of_row;
        LevelFigure *figures; /* of the line that is being made */
} Plot;

static void plot_deinit(Plot *plot) {
        ARRAY_FOREACH(host, &plot->hosts) {
                ARRAY_DEINIT(&host->recorded);
                free(host->held_ns);
        }
        ARRAY_DEINIT(&plot->hosts);
        ARRAY_DEINIT(&plot->recorded);
        ARRAY_DEINIT(&plot->series);
        interner_deinit(&plot->names);
        interner_deinit(&plot->series_keys);
        free(plot->series_of_row);
        free(plot->figures);
}

static const Process *process_of(const Plot *plot, const LevelRow *row) {
        return catalog_process(plot->writer->catalog, row->process);
}

static HostTime *find_host(const Plot *plot, uint32_t name) {
        ARRAY_FOREACH(host, &plot->hosts)
                if (host->host == name)
                        return host;
        return NULL;
}

static int compare_inputs(const void *a, const void *b) {
        return CMP(((const LevelInput *) a)->span->start_ns, ((const LevelInput *) b)->span->start_ns);
}

static int measure_hosts(Plot *plot) {
        const ChartSteps *steps = plot->steps;

        ARRAY_SORT(&plot->history->inputs, compare_inputs);
        ARRAY_FOREACH(input, &plot->history->inputs) {
                Span span = span_intersection(*input->span, steps->window);
                if ((!find_host(plot, input->host) &&
                     ARRAY_APPEND(&plot->hosts, (HostTime){ .host = input->host }) < 0) ||
                    spans_add(&find_host(plot, input->host)->recorded, span) < 0 ||
                    spans_add(&plot->recorded, span) < 0)
                        return -ENOMEM;
        }
        ARRAY_FOREACH(host, &plot->hosts) {
                host->held_ns = calloc(steps->count, sizeof *host->held_ns);
                if (!host->held_ns)
                        return -ENOMEM;
                for (size_t column = 0; column < steps->count; column++)
                        host->held_ns[column] =
                                spans_length_ns(&host->recorded, chart_steps_span(steps, column));
        }
        return 0;
}

static int put_name(Plot *plot, const LevelRow *row, uint32_t *ret_name) {
        const Writer *writer = plot->writer;
        return group_put_name(writer->catalog, process_of(plot, row), writer->options.by, &plot->names,
                              ret_name);
}

/* Where a cgroup's own figure is selected, it stands for its processes. */
static int leave_out_counted(Plot *plot) {
        _cleanup_(id_map_deinit) IdMap counted = { 0 };
        uint32_t name;

        ARRAY_FOREACH(row, &plot->history->rows)
                if (!row->is_left_out && (row->groups & LEVEL_OF_CGROUP) &&
                    (put_name(plot, row, &name) < 0 ||
                     id_map_put_number(&counted, (uint64_t) process_of(plot, row)->host << 32 | name, 1) < 0))
                        return -ENOMEM;
        ARRAY_FOREACH(row, &plot->history->rows) {
                if (row->is_left_out || (row->groups & LEVEL_OF_CGROUP) ||
                    !(row->groups & plot->writer->options.chart.own_figures))
                        continue;
                if (put_name(plot, row, &name) < 0)
                        return -ENOMEM;
                row->is_left_out =
                        id_map_get_number(&counted, (uint64_t) process_of(plot, row)->host << 32 | name) != 0;
        }
        return 0;
}

static LevelPiece whole_of(const Plot *plot, const LevelRow *row) {
        LevelPiece whole = { 0 };

        for (uint32_t number = row->last_piece; number > 0;) {
                const LevelPiece *piece = &plot->history->pieces.items[number - 1];
                const LevelPiece part = level_piece_within(piece, plot->steps->window);
                if (part.known_ns > 0)
                        level_piece_merge(&whole, &part);
                number = piece->previous;
        }
        return whole;
}

/* A pid that runs another program is another series, but not one whose runtime has told a better name. */
static int join_series(Plot *plot, LevelRow *row, uint32_t *ret_id) {
        const Process *process = process_of(plot, row);
        const LevelPiece whole = whole_of(plot, row);
        uint32_t key[3] = { 0 }, name;

        row->is_left_out = whole.known_ns == 0 || !find_host(plot, process->host);
        if (row->is_left_out)
                return 0;
        if (put_name(plot, row, &name) < 0)
                return -ENOMEM;
        if (plot->writer->options.by == BY_PROCESS) {
                key[0] = process->program ?: process->name;
                key[1] = process->host;
                key[2] = row->pid;
        } else
                key[0] = name;

        int r = interner_put(&plot->series_keys, key, sizeof key, ret_id);
        if (r < 0 || (r > 0 && ARRAY_APPEND(&plot->series, (Series){ .id = *ret_id, .latest = row }) < 0))
                return -ENOMEM;

        Series *series = &plot->series.items[*ret_id];
        series->integral += whole.integral;
        series->size = MAX(series->size, whole.high);
        series->latest = whole.span.end_ns > series->end_ns ? row : series->latest;
        series->end_ns = MAX(series->end_ns, whole.span.end_ns);
        return 0;
}

static int compare_series(const void *a, const void *b) {
        const Series *x = a, *y = b;
        return CMP(y->size, x->size) ?: strcmp(x->name, y->name) ?: CMP(x->latest->pid, y->latest->pid);
}

static int rank_series(Plot *plot) {
        int64_t held_ns = spans_length_ns(&plot->recorded, plot->steps->window);

        for (size_t i = 0; i < plot->history->rows.count; i++) {
                LevelRow *row = &plot->history->rows.items[i];
                if (!row->is_left_out && join_series(plot, row, &plot->series_of_row[i]) < 0)
                        return -ENOMEM;
        }
        /* All names have been put, so they move no more. */
        ARRAY_FOREACH(series, &plot->series) {
                uint32_t name;
                if (put_name(plot, series->latest, &name) < 0)
                        return -ENOMEM;
                series->name = interner_get_text(&plot->names, name);
                series->size = MAX(series->size, (uint64_t) (series->integral / (uint64_t) held_ns));
        }
        ARRAY_SORT(&plot->series, compare_series);

        _cleanup_free_ uint32_t *ranks = calloc(plot->series.count + 1, sizeof *ranks);
        if (!ranks)
                return -ENOMEM;
        for (uint32_t rank = 0; rank < plot->series.count; rank++)
                ranks[plot->series.items[rank].id] = rank;
        FOREACH_ARRAY(series, plot->series_of_row, plot->history->rows.count)
                *series = ranks[*series];
        return 0;
}

/* Of the series from rank `first` up to `end`. A host that has none of it holds 0, and that is no gap. */
static Basis make_line(Plot *plot, size_t first, size_t end) {
        const ChartSteps *steps = plot->steps;
        bool is_one_process = plot->writer->options.by == BY_PROCESS && end - first == 1;
        const HostTime *only_host = NULL;
        bool has_many_hosts = false;
        Basis basis = BASIS_CGROUP;

        memset(plot->figures, 0, steps->count * sizeof *plot->figures);
        for (size_t i = 0; i < plot->history->rows.count; i++) {
                const LevelRow *row = &plot->history->rows.items[i];
                if (row->is_left_out || plot->series_of_row[i] < first || plot->series_of_row[i] >= end)
                        continue;

                const HostTime *host = find_host(plot, process_of(plot, row)->host);
                level_line_add(plot->figures, steps, plot->history, row, host->held_ns);
                has_many_hosts |= only_host && only_host != host;
                only_host = host;
                if (!(row->groups & LEVEL_OF_CGROUP))
                        basis = is_one_process ? BASIS_PROCESS : BASIS_SUM;
        }
        for (size_t column = 0; column < steps->count; column++)
                plot->figures[column].held_ns =
                        only_host && !has_many_hosts
                                ? only_host->held_ns[column]
                                : spans_length_ns(&plot->recorded, chart_steps_span(steps, column));
        return basis;
}

static bool add_totals(const Plot *plot, Basis basis, cJSON *object) {
        __uint128_t integral = 0;
        uint64_t held_ns = 0;

        FOREACH_ARRAY(figure, plot->figures, plot->steps->count) {
                integral += (__uint128_t) figure->mean * (uint64_t) figure->held_ns;
                held_ns += (uint64_t) figure->held_ns;
        }
        const LevelFigure whole = { .mean = (uint64_t) (integral / MAX(held_ns, 1U)) };
        return json_add_integer(object, "total", level_figure_mean(&whole)) &&
               json_add_integer(object, "totalNs", 0) &&
               json_add_integer(object, "highest", level_line_highest(plot->figures, plot->steps->count)) &&
               json_add_text(object, "basis", basis_names[basis]);
}

static bool add_series_name(const Plot *plot, const Series *series, cJSON *object) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };
        char pid[16];

        if (!series)
                return json_add_text(object, "name", OTHERS_NAME) && select_to_json(object, NULL, NULL);
        if (plot->writer->options.by != BY_PROCESS)
                return group_to_json(object, plot->writer->options.by, series->name);

        (void) snprintf(pid, sizeof pid, "%" PRIu32, series->latest->pid);
        buffer_printf(&name, "%s (%s)", series->name, pid);
        return buffer_text(&name) && json_add_text(object, "name", (const char *) name.data) &&
               select_to_json(object, "pid", pid);
}

static bool add_series(Plot *plot, size_t rank, bool is_others, cJSON *list) {
        Basis basis = make_line(plot, rank, is_others ? plot->series.count : rank + 1);
        cJSON *series = cJSON_CreateObject();

        if (!json_add(list, NULL, series) ||
            !add_series_name(plot, is_others ? NULL : &plot->series.items[rank], series) ||
            !json_add_text(series, "kind", is_others ? "others" : "group") ||
            !add_totals(plot, basis, series))
                return false;

        cJSON *values = cJSON_AddArrayToObject(series, "values"),
              *peaks = cJSON_AddArrayToObject(series, "peaks"),
              *held = cJSON_AddArrayToObject(series, "heldNs");
        cJSON *times = cJSON_AddArrayToObject(series, "cpuNs");
        FOREACH_ARRAY(figure, plot->figures, plot->steps->count)
                if (!json_add_integer(values, NULL, level_figure_mean(figure)) ||
                    !json_add_integer(peaks, NULL, level_figure_peak(figure)) ||
                    !json_add_integer(held, NULL, figure->held_ns) || !json_add_integer(times, NULL, 0))
                        return false;
        return true;
}

static bool add_whole(Plot *plot, const uint64_t *losses, cJSON *result) {
        static const char *const of_samples[] = { "samples", "total",   "totalNs",    "unit",
                                                  "time",    "measure", "firstSample" };
        const LevelType *type = &level_types[LEVEL_RESIDENT];
        const ChartSteps *steps = plot->steps;

        FOREACH_ARRAY(key, of_samples, ELEMENTSOF(of_samples))
                cJSON_DeleteItemFromObjectCaseSensitive(result, *key);
        if (!json_add_integer(result, "samples", 0) || !json_add_text(result, "level", type->name) ||
            !json_add_text(result, "measure", type->label) || !json_add_text(result, "unit", type->unit) ||
            !json_add_text(result, "time", NULL) ||
            !add_totals(plot, make_line(plot, 0, plot->series.count), result))
                return false;

        cJSON *axis = cJSON_AddObjectToObject(result, "axis"),
              *list = cJSON_AddArrayToObject(result, "buckets");
        for (size_t column = 0; column < steps->count; column++) {
                const LevelFigure *figure = &plot->figures[column];
                cJSON *bucket = cJSON_CreateObject();
                if (!json_add(list, NULL, bucket) ||
                    !json_add_time(bucket, "time", steps->start_ns + (int64_t) column * steps->step_ns) ||
                    !json_add_integer(bucket, "value", level_figure_mean(figure)) ||
                    !json_add_integer(bucket, "peak", level_figure_peak(figure)) ||
                    !json_add_integer(bucket, "cpuNs", 0) ||
                    !json_add_integer(bucket, "heldNs", figure->held_ns) ||
                    !json_add_integer(bucket, "lost", (int64_t) losses[column]))
                        return false;
        }
        return json_add_text(axis, "label", type->label) && json_add_integer(axis, "scale", 0);
}

static void warn(const Plot *plot) {
        const Writer *writer = plot->writer;
        Span window = plot->steps->window;
        int64_t lacking_ns =
                spans_length_ns(&writer->coverage.held, window) - spans_length_ns(&plot->recorded, window);

        if (lacking_ns >= MIN_GAP_NS)
                warnings_add(writer->warnings,
                             "%s of the window was recorded without resident memory. " HOW_TO_RECORD,
                             format_span(lacking_ns).text);
        if (writer->options.chart.was_given_frames)
                warnings_add(writer->warnings,
                             "resident memory has no stacks, so --focus and --ignore do not narrow it.");
}

int chart_resident_to_json(LevelHistory *history, const Writer *writer, const ChartSteps *steps,
                           const uint64_t *losses, size_t max_series, cJSON *result, Error *error) {
        _cleanup_(plot_deinit) Plot plot = { .history = history, .writer = writer, .steps = steps };

        plot.series_of_row = calloc(history->rows.count + 1, sizeof *plot.series_of_row);
        plot.figures = calloc(steps->count, sizeof *plot.figures);
        if (!plot.series_of_row || !plot.figures || measure_hosts(&plot) < 0)
                return -ENOMEM;
        if (plot.recorded.count == 0)
                return error_set(error, -ENOMSG,
                                 "no resident memory was recorded in this window, and none can be added "
                                 "now. " HOW_TO_RECORD);
        if (leave_out_counted(&plot) < 0 || rank_series(&plot) < 0)
                return -ENOMEM;
        if (plot.series.count == 0)
                return error_set(error, -ENOMSG,
                                 "no selected process held memory between %s and %s. One that lives for "
                                 "under a second may never be read.",
                                 format_moment(steps->window.start_ns).text,
                                 format_moment(steps->window.end_ns).text);

        warn(&plot);
        if (!add_whole(&plot, losses, result))
                return -ENOMEM;

        cJSON *list = cJSON_AddArrayToObject(result, "series");
        for (size_t rank = 0; rank < MIN(max_series + 1, plot.series.count); rank++)
                if (!add_series(&plot, rank, rank == max_series, list))
                        return -ENOMEM;
        return 0;
}

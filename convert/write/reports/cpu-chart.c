/* CPU time over time, for the biggest programs, units, containers or hosts, as members of the job's result.
 */
#include "common/base/id-map.h"
#include "common/store/summary-frame.h"
#include "convert/write/base/writer.h"

#define DEFAULT_BUCKETS 100
#define DEFAULT_SERIES 5
#define OTHERS_NAME "(others)"
#define GAPS_NAME "(estimated in gaps)"
#define NAMELESS "(none)"
/* In place of a process. */
#define LOSSES UINT32_MAX

typedef struct Cell {
        int64_t bucket; /* its start, in steps since 1970 */
        uint32_t process;
        uint64_t amount;
} Cell;

typedef struct Series {
        uint32_t name;
        uint64_t total_ns;
} Series;

typedef struct ChartWriter {
        Writer writer;
        int64_t step_ns, first_ns;
        ARRAY(Cell) cells;
        IdMap index; /* to cell + 1 */
        Interner names;
        IdMap series_of_process; /* to a name + 1 */
        ARRAY(Series) series;
} ChartWriter;

/* Each is a round figure and a multiple of the last, so that buckets can be merged. */
static int64_t next_step_ns(int64_t step_ns) {
        static const int64_t steps_ms[] = { 10,    50,     100,    500,     1000,    5000,     10000,   30000,
                                            60000, 300000, 900000, 1800000, 3600000, 10800000, 21600000 };

        FOREACH_ARRAY(step_ms, steps_ms, ELEMENTSOF(steps_ms))
                if (*step_ms * NS_PER_MS > step_ns)
                        return *step_ms * NS_PER_MS;
        return 2 * step_ns;
}

static int64_t fit_step(const ChartWriter *chart, Span span) {
        int64_t most = (int64_t) (chart->writer.options.buckets ?: DEFAULT_BUCKETS),
                step_ns = chart->step_ns ?: next_step_ns(0);

        while (step_ns < INT64_MAX / 4 && (span.end_ns - 1) / step_ns - span.start_ns / step_ns >= most)
                step_ns = next_step_ns(step_ns);
        return step_ns;
}

static bool plan(Writer *writer, Span known) {
        ChartWriter *chart = (ChartWriter *) writer;

        chart->step_ns =
                fit_step(chart, known.start_ns < known.end_ns ? known : (Span){ .start_ns = 0, .end_ns = 1 });
        return chart->step_ns % SUMMARY_SLOT_NS == 0;
}

static int begin(Writer *writer, int64_t start_ns) {
        ((ChartWriter *) writer)->first_ns = start_ns;
        return 0;
}

static int add_cell(ChartWriter *chart, Cell cell) {
        uint64_t key = (uint64_t) cell.bucket << 32 | cell.process,
                 number = id_map_get_number(&chart->index, key);
        if (number == 0)
                return ARRAY_APPEND(&chart->cells, cell)
                               ?: id_map_put_number(&chart->index, key, chart->cells.count);
        chart->cells.items[number - 1].amount += cell.amount;
        return 0;
}

/* The end of a file is not known until it is reached. */
static int cover(ChartWriter *chart, Span span) {
        int64_t factor = fit_step(chart, span) / chart->step_ns;
        size_t count = chart->cells.count;
        if (factor == 1)
                return 0;

        chart->step_ns *= factor;
        chart->cells.count = 0;
        id_map_clear(&chart->index);
        FOREACH_ARRAY(cell, chart->cells.items, count)
                if (add_cell(chart, (Cell){ .bucket = cell->bucket / factor,
                                            .process = cell->process,
                                            .amount = cell->amount }) < 0)
                        return -ENOMEM;
        return 0;
}

static int add(Writer *writer, const Event *event, Error *error) {
        ChartWriter *chart = (ChartWriter *) writer;
        if (cover(chart, (Span){ .start_ns = chart->first_ns, .end_ns = event->time_ns + 1 }) < 0)
                return -ENOMEM;

        int64_t bucket = event->time_ns / chart->step_ns;
        if (event->kind == EVENT_LOSS)
                return add_cell(chart,
                                (Cell){ .bucket = bucket, .process = LOSSES, .amount = event->loss.samples });
        return add_cell(chart,
                        (Cell){ .bucket = bucket,
                                .process = catalog_thread(writer->catalog, event->sample.thread)->process,
                                .amount = sample_total(&event->sample) });
}

static int compare_series(const void *a, const void *b) {
        const Series *x = a, *y = b;
        return CMP(y->total_ns, x->total_ns) ?: CMP(x->name, y->name);
}

static int rank_series(ChartWriter *chart) {
        const Catalog *catalog = chart->writer.catalog;

        ARRAY_FOREACH(cell, &chart->cells) {
                if (cell->process == LOSSES)
                        continue;

                ContainerName room;
                Bytes name = group_name(catalog, catalog_process(catalog, cell->process),
                                        chart->writer.options.by, &room);
                if (name.size == 0)
                        name = bytes_of_text(NAMELESS);

                uint32_t id;
                int r = interner_put(&chart->names, name.data, name.size, &id);
                if (r < 0 || (r > 0 && ARRAY_APPEND(&chart->series, (Series){ .name = id }) < 0) ||
                    id_map_put_number(&chart->series_of_process, cell->process, id + 1) < 0)
                        return -ENOMEM;
                chart->series.items[id].total_ns += cell->amount;
        }
        ARRAY_SORT(&chart->series, compare_series);
        return 0;
}

/* Returns `shown` for one of the others. */
static size_t rank_of(const ChartWriter *chart, uint32_t process, size_t shown) {
        uint64_t name = id_map_get_number(&chart->series_of_process, process) - 1;
        size_t rank = 0;

        while (rank < shown && chart->series.items[rank].name != name)
                rank++;
        return rank;
}

static bool add_series(cJSON *list, const char *name, const uint64_t *amounts, size_t count) {
        cJSON *series = cJSON_CreateObject();
        bool built = json_add(list, NULL, series) && json_add_text(series, "name", name);
        cJSON *values = built ? cJSON_AddArrayToObject(series, "cpuNs") : NULL;
        uint64_t total_ns = 0;

        FOREACH_ARRAY(amount, amounts, count) {
                built = built && json_add_integer(values, NULL, (int64_t) *amount);
                total_ns += *amount;
        }
        return built && json_add_integer(series, "totalNs", (int64_t) total_ns);
}

static bool add_bucket(cJSON *list, const Writer *writer, Span span, uint64_t cpu_ns, uint64_t lost) {
        cJSON *bucket = cJSON_CreateObject();
        return json_add(list, NULL, bucket) && json_add_time(bucket, "time", span.start_ns) &&
               json_add_integer(bucket, "cpuNs", (int64_t) cpu_ns) &&
               json_add_integer(bucket, "heldNs", spans_length_ns(&writer->coverage.held, span)) &&
               json_add_integer(bucket, "lost", (int64_t) lost);
}

/* Each host's mean load, in the parts of the buckets that it missed. Returns the sum. */
static uint64_t estimate_gaps(const ChartWriter *chart, int64_t first, uint64_t *amounts, size_t count) {
        const Coverage *coverage = &chart->writer.coverage;
        uint64_t total = 0;

        ARRAY_FOREACH(host, &coverage->hosts) {
                uint64_t weight = 0;
                if (host->gap_ns == 0)
                        continue;
                ARRAY_FOREACH(cell, &chart->cells)
                        if (cell->process != LOSSES &&
                            catalog_process(chart->writer.catalog, cell->process)->host == host->host)
                                weight += cell->amount;
                for (size_t column = 0; column < count; column++) {
                        int64_t start_ns = (first + (int64_t) column) * chart->step_ns;
                        uint64_t amount = coverage_estimate(
                                host, weight,
                                coverage_gap_ns(
                                        coverage, host,
                                        (Span){ .start_ns = start_ns, .end_ns = start_ns + chart->step_ns }));
                        amounts[column] += amount;
                        total += amount;
                }
        }
        return total;
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        ChartWriter *chart = (ChartWriter *) writer;

        window.end_ns = MAX(window.end_ns, window.start_ns + 1);
        if (cover(chart, window) < 0 || rank_series(chart) < 0)
                return -ENOMEM;

        int64_t step_ns = chart->step_ns, first = window.start_ns / step_ns;
        size_t count = (size_t) ((window.end_ns - 1) / step_ns - first + 1);
        size_t shown =
                MIN(chart->series.count, MIN(writer->options.limit ?: DEFAULT_SERIES, MAX_CHART_SERIES));
        /* A row for each series, then those of the others, the totals, the losses and the gaps. */
        _cleanup_free_ uint64_t *table = calloc((shown + 4) * count, sizeof *table);
        if (!table)
                return -ENOMEM;

        uint64_t *totals = table + (shown + 1) * count, *losses = totals + count, *gaps = losses + count;
        uint64_t estimated = estimate_gaps(chart, first, gaps, count);
        ARRAY_FOREACH(cell, &chart->cells) {
                size_t column = MIN((size_t) MAX(cell->bucket - first, 0), count - 1);
                (cell->process == LOSSES ? losses : totals)[column] += cell->amount;
                if (cell->process != LOSSES)
                        table[rank_of(chart, cell->process, shown) * count + column] += cell->amount;
        }

        bool built = json_add_integer(result, "stepNs", step_ns);
        cJSON *buckets = cJSON_AddArrayToObject(result, "buckets"),
              *series = cJSON_AddArrayToObject(result, "series");
        for (size_t column = 0; column < count; column++) {
                int64_t start_ns = (first + (int64_t) column) * step_ns;
                built &= add_bucket(buckets, writer,
                                    (Span){ .start_ns = start_ns, .end_ns = start_ns + step_ns },
                                    totals[column] + gaps[column], losses[column]);
        }
        for (size_t rank = 0; rank < MIN(shown + 1, chart->series.count); rank++)
                built &= add_series(series,
                                    rank < shown
                                            ? interner_get_text(&chart->names, chart->series.items[rank].name)
                                            : OTHERS_NAME,
                                    table + rank * count, count);
        if (estimated > 0) {
                int64_t total_ns = json_member_integer(result, "totalNs") + (int64_t) estimated;
                cJSON_DeleteItemFromObjectCaseSensitive(result, "totalNs");
                built &= add_series(series, GAPS_NAME, gaps, count) &&
                         json_add_integer(result, "totalNs", total_ns);
        }

        /* A summary does not know its processes. */
        static const char *const unknown[] = { "processes", "processCount", "programs", "programCount" };
        FOREACH_ARRAY(key, unknown, ELEMENTSOF(unknown))
                cJSON_DeleteItemFromObjectCaseSensitive(result, *key);
        return built ? 0 : -ENOMEM;
}

static void deinit(Writer *writer) {
        ChartWriter *chart = (ChartWriter *) writer;

        ARRAY_DEINIT(&chart->cells);
        ARRAY_DEINIT(&chart->series);
        id_map_deinit(&chart->index);
        id_map_deinit(&chart->series_of_process);
        interner_deinit(&chart->names);
}

const WriterType cpu_chart_writer = { .size_bytes = sizeof(ChartWriter),
                                      .begin = begin,
                                      .add = add,
                                      .finish = finish,
                                      .deinit = deinit,
                                      .plan = plan };

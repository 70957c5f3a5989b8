/* The top functions, the other tables that were asked for, and the quality, as members of the job's result.
 */
#include "convert/write/base/value-json.h"
#include "convert/write/reports/quality.h"
#include "convert/write/reports/tables.h"

typedef struct ReportWriter {
        Writer writer;
        Tally tally;
        uint64_t lost_samples;
        Frames frames;
        ARRAY(Row) functions; /* by frame */
} ReportWriter;

static int add(Writer *writer, const Event *event, Error *error) {
        ReportWriter *report = (ReportWriter *) writer;

        if (event->kind == EVENT_LOSS)
                report->lost_samples += event->loss.samples;
        return tally_add(&report->tally, event);
}

static int count_row(ReportWriter *report, const TallyRow *row) {
        const Frames *frames = &report->frames;

        if (frames_name_stack(&report->frames, report->writer.catalog, row->stack) < 0)
                return -ENOMEM;
        while (report->functions.count < interner_count(&frames->names))
                if (ARRAY_APPEND(&report->functions, (Row){ 0 }) < 0)
                        return -ENOMEM;

        for (size_t i = 0; i < frames->stack.count; i++)
                row_count(&report->functions.items[frames->stack.items[i].frame], row,
                          i + 1 == frames->stack.count);
        return 0;
}

static bool add_function(const Catalog *catalog, cJSON *array, const Row *function) {
        bool is_bytes = values_are_bytes(catalog);
        cJSON *object = cJSON_CreateObject();

        return json_add(array, NULL, object) && json_add_text(object, "name", function->name) &&
               value_to_json(catalog, function->exclusive.value, "exclusive", "exclusiveNs", object) &&
               value_to_json(catalog, function->inclusive.value, "inclusive", "inclusiveNs", object) &&
               json_add_integer(object, "exclusiveSamples", (int64_t) function->exclusive.samples) &&
               json_add_integer(object, "inclusiveSamples", (int64_t) function->inclusive.samples) &&
               (!is_bytes ||
                (json_add_integer(object, "exclusiveGrain", (int64_t) weight_grain(function->exclusive)) &&
                 json_add_integer(object, "inclusiveGrain", (int64_t) weight_grain(function->inclusive))));
}

/* The innermost frames of an event are those that write it, which tell nothing. */
static bool is_of_event(const Writer *writer) {
        return writer->catalog->recording.seeks_value && !writer_time_kind(writer) &&
               memory_kind_of(writer_value_type(writer).name) == MEMORY_NONE;
}

static int add_tables(ReportWriter *report, cJSON *result, Error *error) {
        const Profile profile = { .writer = &report->writer,
                                  .tally = &report->tally,
                                  .frames = &report->frames,
                                  .functions = report->functions.items };
        const ReportOptions *options = &report->writer.options.report;

        int r = options->of_waits              ? wait_sites_to_json(&profile, result)
                : is_of_event(&report->writer) ? event_sites_to_json(&profile, result)
                : memory_kind_of(writer_value_type(&report->writer).name) == MEMORY_GROWTH
                        ? growth_sites_to_json(&profile, result)
                        : 0;
        if (r < 0)
                return r;
        if (options->lines)
                return source_lines_to_json(&profile, options->lines, result, error);
        if (options->tree)
                return call_tree_to_json(&profile, options->callers ? TO_CALLERS : TO_CALLEES,
                                         options->callers ?: options->callees, result, error);

        r = options->callers ? neighbours_to_json(&profile, TO_CALLERS, options->callers, result, error) : 0;
        if (r < 0 || !options->callees)
                return r;
        return neighbours_to_json(&profile, TO_CALLEES, options->callees, result, error);
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        ReportWriter *report = (ReportWriter *) writer;

        report->frames.folds = &writer->options.folds;
        report->frames.folds_time_leaves = true;
        ARRAY_FOREACH(row, &report->tally.rows) {
                row->weight.value = writer_fill_gaps(writer, row->thread, row->weight.value);
                if (count_row(report, row) < 0)
                        return -ENOMEM;
        }
        int r = add_tables(report, result, error);
        if (r < 0)
                return r;

        /* A frame that gave way to its state machine may be in no stack. */
        size_t used = 0;
        for (uint32_t frame = 0; frame < report->functions.count; frame++) {
                Row function = report->functions.items[frame];
                function.name = interner_get_text(&report->frames.names, frame);
                if (function.counted)
                        report->functions.items[used++] = function;
        }
        report->functions.count = used;
        ARRAY_SORT(&report->functions,
                   writer->options.inclusive ? row_compare_inclusive : row_compare_exclusive);
        if (writer->options.limit > 0)
                report->functions.count = MIN(report->functions.count, writer->options.limit);

        cJSON *array = cJSON_AddArrayToObject(result, "functions");
        ARRAY_FOREACH(function, &report->functions)
                if (!add_function(writer->catalog, array, function))
                        return -ENOMEM;
        return quality_to_json(writer->catalog, &report->tally, report->lost_samples, result);
}

static void deinit(Writer *writer) {
        ReportWriter *report = (ReportWriter *) writer;
        tally_deinit(&report->tally);
        frames_deinit(&report->frames);
        ARRAY_DEINIT(&report->functions);
}

const WriterType report_writer = {
        .size_bytes = sizeof(ReportWriter),
        .add = add,
        .finish = finish,
        .deinit = deinit,
        .ignores_order = true,
};

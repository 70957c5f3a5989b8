/* The top functions, and the quality, as members of the job's result. */
#include "convert/write/base/frames.h"
#include "convert/write/base/writer.h"
#include "convert/write/reports/quality.h"

typedef struct FunctionTotal {
        const char *name;
        Weight exclusive, inclusive;
        const TallyRow *counted; /* the last row in `inclusive`, so that recursion counts once */
} FunctionTotal;

typedef struct ReportWriter {
        Writer writer;
        Tally tally;
        uint64_t lost_samples;
        Frames frames;
        ARRAY(FunctionTotal) functions; /* by frame */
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
                if (ARRAY_APPEND(&report->functions, (FunctionTotal){ 0 }) < 0)
                        return -ENOMEM;

        for (size_t i = 0; i < frames->stack.count; i++) {
                FunctionTotal *function = &report->functions.items[frames->stack.items[i].frame];
                if (function->counted != row)
                        weight_add(&function->inclusive, row->weight);
                function->counted = row;
                if (i + 1 == frames->stack.count)
                        weight_add(&function->exclusive, row->weight);
        }
        return 0;
}

static int compare_inclusive(const void *a, const void *b) {
        const FunctionTotal *x = a, *y = b;
        if (x->inclusive.value != y->inclusive.value)
                return CMP(y->inclusive.value, x->inclusive.value);
        if (x->exclusive.value != y->exclusive.value)
                return CMP(y->exclusive.value, x->exclusive.value);
        return CMP(y->exclusive.samples, x->exclusive.samples) ?: strcmp(x->name, y->name);
}

static int compare_exclusive(const void *a, const void *b) {
        const FunctionTotal *x = a, *y = b;
        return x->exclusive.value != y->exclusive.value ? CMP(y->exclusive.value, x->exclusive.value)
                                                        : compare_inclusive(a, b);
}

static bool add_function(cJSON *array, const FunctionTotal *function) {
        cJSON *object = cJSON_CreateObject();
        return json_add(array, NULL, object) && json_add_text(object, "name", function->name) &&
               json_add_integer(object, "exclusiveNs", (int64_t) function->exclusive.value) &&
               json_add_integer(object, "inclusiveNs", (int64_t) function->inclusive.value) &&
               json_add_integer(object, "exclusiveSamples", (int64_t) function->exclusive.samples) &&
               json_add_integer(object, "inclusiveSamples", (int64_t) function->inclusive.samples);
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
        /* A frame that gave way to its state machine may be in no stack. */
        size_t used = 0;
        for (uint32_t frame = 0; frame < report->functions.count; frame++) {
                FunctionTotal function = report->functions.items[frame];
                function.name = interner_get_text(&report->frames.names, frame);
                if (function.counted)
                        report->functions.items[used++] = function;
        }
        report->functions.count = used;
        ARRAY_SORT(&report->functions, writer->options.inclusive ? compare_inclusive : compare_exclusive);
        if (writer->options.limit > 0)
                report->functions.count = MIN(report->functions.count, writer->options.limit);

        cJSON *array = cJSON_AddArrayToObject(result, "functions");
        ARRAY_FOREACH(function, &report->functions)
                if (!add_function(array, function))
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
        .size_bytes = sizeof(ReportWriter), .add = add, .finish = finish, .deinit = deinit
};

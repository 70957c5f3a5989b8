#include "convert/job/job.h"

#include <stdatomic.h>

#include "common/store/summary-frame.h"
#include "common/varlink/names.h"
#include "convert/job/request.h"
#include "convert/job/verify.h"
#include "convert/read/sources/merge.h"
#include "convert/select/event-summary.h"
#include "convert/select/heap-summary.h"
#include "convert/select/hosts.h"
#include "convert/select/input-end.h"
#include "convert/select/offers.h"
#include "convert/select/summary.h"

static int stream_events(Sources *sources, EventSamples *samples, Selector *selector, Warnings *warnings,
                         Error *error) {
        _cleanup_(merge_deinit) Merge merge = { 0 };
        _cleanup_(heap_samples_deinit) HeapSamples heaps = { 0 };
        const Event *event;

        if (heap_samples_init(&heaps, selector) < 0)
                return -ENOMEM;
        int r = merge_init(&merge, sources, event_samples_widen(samples, selector->window.span), warnings,
                           error);
        for (uint64_t count = 1; r >= 0 && (r = merge_next(&merge, error, &event)) > 0; count++) {
                atomic_store_explicit(&sources->events_read, count, memory_order_relaxed);
                const Source *source = selector->source = merge_source(&merge);
                selector->writer->file = source->in_store ? NULL : &source->span;
                selector->writer->lives = input_lives(source->input);
                selector->writer->levels.input = &source->span;
                selector->writer->levels.lane =
                        source->in_store ? source->folder
                                         : UINT32_MAX - (uint32_t) (source - sources->list.items);
                r = heap_samples_take(&heaps, event) ? heap_samples_add(&heaps, event, error)
                    : event->kind == EVENT_RECORD && samples->name
                            ? event_samples_add(samples, source, event, selector, error)
                            : selector_add(selector, event, error);
        }
        selector->source = NULL;
        if (r >= 0)
                r = heap_samples_end(&heaps, error);
        if (r >= 0)
                r = selector_end(selector, error);
        return r < 0 ? r : heap_summary_judge(&heaps, warnings, error);
}

static bool has_output(const Request *request) {
        return request->format || request->writer->writes_lines;
}

static int finish_output(const Request *request, const Selector *selector, cJSON *result, Error *error) {
        Writer *writer = selector->writer;
        bool has_times = !summary_timeless_source(selector);
        Span window = has_times ? span_intersection(summary_window(selector), selector->sources->held)
                                : SPAN_TIMELESS;

        if ((has_times && (summary_list_held(selector, window, &writer->coverage.held) < 0 ||
                           hosts_measure(selector, window, result) < 0)) ||
            !json_add_integer(result, "heldNs", spans_length_ns(&writer->coverage.held, window)))
                return -ENOMEM;
        int r = writer->type->finish(writer, window, result, error);
        if (r < 0 || !has_output(request))
                return r;
        r = output_flush(&writer->output, error);
        if (r < 0)
                return r;
        if ((request->format && !json_add_text(result, "format", request->format->name)) ||
            !json_add_integer(result, "bytes", (int64_t) writer->output.written_bytes))
                return -ENOMEM;
        return 0;
}

/* Whether an input has times is known only when it has been read. */
static int check_times(const Selector *selector, Error *error) {
        const Source *timeless = summary_timeless_source(selector);
        const Selection *selection = selector->selection;

        if (timeless && selector->writer->type->plan)
                return error_set(error, -EINVAL,
                                 "%s has no times, so there is no timeline of it. Use `report` or `convert`.",
                                 timeless->name);
        if (timeless && (selection->since.kind != BOUND_NONE || selection->until.kind != BOUND_NONE ||
                         selection->last_ns > 0))
                return error_set(error, -EINVAL,
                                 "%s has no times, so no window can be taken from it. Leave out --since, "
                                 "--until and --last.",
                                 timeless->name);
        return 0;
}

/* Summaries are read in place of chunks where they give the same chart. */
static int plan_chart(Sources *sources, Selector *selector) {
        Writer *writer = selector->writer;
        bool suits = selection_suits_summaries(selector->selection);

        if ((suits || writer->options.chart.is_of_resident) &&
            input_end_fix_window(sources, &selector->window) < 0)
                return -ENOMEM;
        writer->levels = (LevelSetting){ .window = selector->window.span,
                                         .window_may_move = selector->window.last_ns > 0,
                                         .selection = selector->selection,
                                         .takes_process = selection_takes_process,
                                         .takes_host = selection_takes_host };
        int64_t grain_ns =
                writer->type->plan(writer, span_intersection(selector->window.span, sources->held));
        sources->reads_summaries =
                suits && selector->window.last_ns == 0 && grain_ns > 0 && grain_ns % SUMMARY_SLOT_NS == 0;
        sources->reads_hours = sources->reads_summaries && grain_ns % HOUR_SUMMARY_SLOT_NS == 0;
        sources->needs_thread_names = selector->selection->comms.count > 0;
        return 0;
}

static int run(const Request *request, Sources *sources, int output_fd, Warnings *warnings, cJSON *result,
               Error *error) {
        _cleanup_(writer_freep) Writer *writer = NULL;
        int r = writer_new(request->writer, &sources->catalog, request->options, output_fd, &writer);
        if (r < 0)
                return r;

        _cleanup_(event_samples_deinit) EventSamples samples = { 0 };
        if (event_samples_init(&samples, &request->selection, &sources->catalog) < 0)
                return -ENOMEM;

        writer->warnings = warnings;
        writer->options.fills_gaps = sources->is_compared || writer->type->plan;
        sources->catalog.shows_raw_names = request->selection.is_native;
        sources->options = (ReadOptions){
                .records = request->writer->takes_records,
                .emitted = request->writer->takes_emitted,
                .marks = request->writer->takes_marks,
                .blocked = request->selection.time != TIME_CPU,
                .blocked_only = request->selection.time == TIME_BLOCKED,
                .ignores_stacks = request->writer->plan && !selection_asks_of_frames(&request->selection),
                .event_name = samples.value_name,
                .summed_name = samples.name,
                .weight_field = request->selection.weight_field,
                .memory = request->selection.memory,
                .builds = { .open = sources->late_namer ? sources->late_namer->open_build : NULL,
                            .userdata = sources->late_namer,
                            .warnings = warnings },
        };
        r = sources_begin(sources, error);
        if (r < 0)
                return r;

        _cleanup_(selector_deinit) Selector selector = {
                .selection = &request->selection,
                .sources = sources,
                .writer = writer,
                .window = selection_window(&request->selection, sources),
        };
        r = writer->type->plan ? plan_chart(sources, &selector) : 0;
        if (r < 0)
                return r;
        r = stream_events(sources, &samples, &selector, warnings, error);
        if (r < 0 && writer->type->writes_lines)
                (void) output_flush(&writer->output, &(Error){ 0 });
        if (r < 0)
                return r;
        r = check_times(&selector, error);
        if (r < 0)
                return r;
        event_summary_warn(&samples, &selector, warnings);
        r = event_summary_check(&samples, &selector, error);
        if (r < 0)
                return r;
        bool may_be_empty = r > 0;
        if (request->writer->none_found && selector.threads.count == 0 &&
            selector.window.span.start_ns == INT64_MIN && selector.window.span.end_ns == INT64_MAX)
                return error_set(error, -ENOMSG, "%s", request->writer->none_found);
        r = sources->late_namer ? sources->late_namer->name(sources->late_namer, &sources->catalog, warnings)
                                : 0;
        if (r < 0)
                return r;
        r = selector_apply_focus(&selector, result, error);
        if (r < 0)
                return r;
        if (selector.before_focus.samples == 0 && !may_be_empty && !writer->has_emitted)
                return summary_explain_empty(&selector, error);

        summary_warn(&selector, warnings);
        r = summary_to_json(&selector, result);
        if (r >= 0 && samples.weight && !request->selection.memory &&
            !json_add_text(result, "weight", samples.weight))
                r = -ENOMEM;
        if (r >= 0 && request->writer == &report_writer)
                r = offers_to_json(&selector, result);
        return r < 0 ? r : finish_output(request, &selector, result, error);
}

static int check_output(Request *request, int output_fd, Error *error) {
        if (!has_output(request) || output_fd >= 0)
                return 0;
        request->bad_parameter = "output";
        return error_set(error, -EINVAL,
                         "output must be the index of a descriptor that is sent with the call.");
}

static const char *error_name(const Request *request, int code) {
        if (code == -EINVAL && request->bad_parameter)
                return VARLINK_ERROR_INVALID_PARAMETER;
        return code == -ENOMSG ? RECORDER_ERROR_NO_SAMPLES : RECORDER_ERROR_FAILED;
}

/* The warnings go with an error too: a chunk that is cut short may be why there are no samples. */
static cJSON *error_reply(const Request *request, int code, const Error *error, const Warnings *warnings) {
        _cleanup_json_ cJSON *reply = cJSON_CreateObject();
        const char *name = error_name(request, code);
        cJSON *parameters =
                json_add_text(reply, "error", name) ? cJSON_AddObjectToObject(reply, "parameters") : NULL;

        if (!json_add_text(parameters, "message", error_text(error, code)) ||
            (streq(name, VARLINK_ERROR_INVALID_PARAMETER) &&
             !json_add_text(parameters, "parameter", request->bad_parameter)) ||
            (warnings->count > 0 && !warnings_to_json(warnings, parameters)))
                return NULL;
        return TAKE_PTR(reply);
}

static cJSON *finish_reply(const Request *request, int code, const Error *error, const Warnings *warnings,
                           cJSON *reply) {
        _cleanup_json_ cJSON *success = reply;

        if (code == 0 && !warnings_to_json(warnings, json_member(success, "parameters")))
                code = -ENOMEM;
        return code < 0 ? error_reply(request, code, error, warnings) : TAKE_PTR(success);
}

cJSON *job_run_parts(const WriterType *writer, PartOptions parts, Sources *sources, int output_fd) {
        const Request request = { .writer = writer, .options = { .without_ids = true, .parts = parts } };
        cJSON *reply = cJSON_CreateObject(), *result = cJSON_AddObjectToObject(reply, "parameters");
        Error error = { 0 };

        int r = result ? run(&request, sources, output_fd, &sources->warnings, result, &error) : -ENOMEM;
        return finish_reply(&request, r, &error, &sources->warnings, reply);
}

static int run_method(Request *request, const char *method, const cJSON *parameters, Sources *sources,
                      int output_fd, cJSON *result, Error *error) {
        if (streq(method, METHOD_VERIFY))
                return verify_sources(sources, result, error);

        int r = request_init(request, method, parameters, sources->now_ns, error);
        if (r < 0)
                return r;
        r = check_output(request, output_fd, error);
        if (r < 0)
                return r;
        return run(request, sources, output_fd, &sources->warnings, result, error);
}

cJSON *job_run(const char *method, const cJSON *parameters, Sources *sources, int output_fd) {
        _cleanup_(request_deinit) Request request = { 0 };
        cJSON *reply = cJSON_CreateObject(), *result = cJSON_AddObjectToObject(reply, "parameters");
        Error error = { 0 };

        int r = result ? run_method(&request, method, parameters, sources, output_fd, result, &error)
                       : -ENOMEM;
        return finish_reply(&request, r, &error, &sources->warnings, reply);
}

#include "convert/select/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/cgroup-path.h"
#include "common/base/choices.h"
#include "common/base/shell.h"
#include "common/base/text.h"
#include "common/base/time-format.h"
#include "common/nettrace/format.h"
#include "convert/select/process-totals.h"

#define MAX_PROGRAMS_IN_MESSAGE 5
#define SUGGESTED_WINDOW_NS (60 * NS_PER_SEC)

Span summary_window(const Selector *selector) {
        Span window = selector->window.span, held = selector->sources->held;
        return (Span){ .start_ns = window.start_ns == INT64_MIN ? held.start_ns : window.start_ns,
                       .end_ns = window.end_ns == INT64_MAX ? held.end_ns : window.end_ns };
}

const Source *summary_timeless_source(const Selector *selector) {
        ARRAY_FOREACH(source, &selector->sources->list)
                if (span_is_timeless(source->span))
                        return source;
        return NULL;
}

static void describe_window(Span window, Buffer *text) {
        if (window.start_ns != INT64_MIN && window.end_ns != INT64_MAX)
                buffer_printf(text, " between %s and %s", format_moment(window.start_ns).text,
                              format_moment(window.end_ns).text);
        else if (window.start_ns != INT64_MIN)
                buffer_printf(text, " since %s", format_moment(window.start_ns).text);
        else if (window.end_ns != INT64_MAX)
                buffer_printf(text, " before %s", format_moment(window.end_ns).text);
}

static void describe_programs(const ProcessTotals *totals, Buffer *text) {
        size_t count = MIN(totals->programs.count, (size_t) MAX_PROGRAMS_IN_MESSAGE);
        FOREACH_ARRAY(program, totals->programs.items, count) {
                const char *name = program->biggest->name;
                buffer_append_text(text, program > totals->programs.items ? ", " : "");
                text_append_printable(text, (Bytes){ (const uint8_t *) name, strnlen(name, 64) });
                if (program->process_count > 1)
                        buffer_printf(text, " (%zu processes)", program->process_count);
                else
                        buffer_printf(text, " (pid %" PRIu32 ")", program->biggest->pid);
        }
        if (totals->programs.count > count)
                buffer_printf(text, " and %zu more", totals->programs.count - count);
}

/* A loss is the cause only if no process has anything. */
static void describe_losses(const Selector *selector, bool is_cause, Buffer *text) {
        if (selector->lost_samples > 0)
                buffer_printf(text, ", %s the recorder lost %" PRIu64 " there (%.200s)",
                              is_cause ? "as" : "and", selector->lost_samples,
                              catalog_text(&selector->sources->catalog, selector->loss_reason));
        if (selector->open_waits_losses > 0)
                buffer_append_text(text,
                                   ", where the recorder broke off and lost the waits that had not ended");
}

/* As long a window as was asked for, at the nearer end of what is held. Within that, a chart tells where to
 * look. */
static void advise_window(const Selector *selector, Buffer *text) {
        Span window = selector->window.span, held = selector->sources->held, near = held;
        bool is_closed =
                window.start_ns != INT64_MIN && window.end_ns != INT64_MAX && window.end_ns > window.start_ns;
        int64_t length_ns = MIN(is_closed ? window.end_ns - window.start_ns : SUGGESTED_WINDOW_NS,
                                held.end_ns - held.start_ns);
        bool is_outside = window.end_ns <= held.start_ns || window.start_ns >= held.end_ns;

        if (window.end_ns <= held.start_ns)
                near.end_ns = held.start_ns + length_ns;
        else if (is_outside)
                near.start_ns = held.end_ns - length_ns;
        else if (selector->writer->type->takes_records)
                is_outside = true;
        if (near.start_ns >= near.end_ns)
                return;
        buffer_printf(text, HINT_LINE "%s--since %s --until %s", is_outside ? "" : "tracectl timeline ",
                      format_moment(near.start_ns).text, format_moment(near.end_ns).text);
}

/* The biggest process whose name, or whose unit's, the selection has nearly; or NULL. */
static const ProcessTotal *find_meant(const ProcessTotals *others, const PatternList *typed, bool is_unit) {
        if (typed->count != 1)
                return NULL;

        ARRAY_FOREACH(process, &others->processes) {
                Bytes name = is_unit ? cgroup_path_unit(process->cgroup) : bytes_of_text(process->name);
                char text[NAME_MAX + 1];

                (void) snprintf(text, sizeof text, "%.*s", (int) MIN(name.size, (size_t) NAME_MAX),
                                (const char *) name.data);
                if (is_unit && endswith(text, ".service") && !endswith(typed->items[0], ".service"))
                        text[strlen(text) - strlen(".service")] = 0;
                if (choices_nearest(typed->items[0], &(const char *){ text }, 1))
                        return process;
        }
        return NULL;
}

static void advise_process(const Selector *selector, const ProcessTotals *others, Buffer *text) {
        const Selection *selection = selector->selection;
        const ProcessTotal *of_unit = find_meant(others, &selection->cgroups[CGROUP_BY_UNIT], true);
        const ProcessTotal *of_name =
                find_meant(others, &selection->comms, false) ?: others->programs.items[0].biggest;

        buffer_printf(text, HINT_LINE "%s--%s", selection->hosts.count > 0 ? "--host '*' " : "",
                      of_unit ? "unit" : "comm");
        if (of_unit) {
                Bytes unit = cgroup_path_unit(of_unit->cgroup);
                _cleanup_free_ char *name = strndup((const char *) unit.data, unit.size);
                shell_append_word(text, name ?: "");
        } else
                shell_append_exact_glob(text, of_name->name);
}

static bool lies_in_gap(const Selector *selector) {
        ARRAY_FOREACH(source, &selector->sources->list) {
                Span shared = span_intersection(source->span, selector->window.span);
                if (!source->in_store || shared.start_ns < shared.end_ns)
                        return false;
        }
        return true;
}

/* The first kind of memory with stacks that an input declares, or none. */
static MemoryKind memory_on_offer(const Catalog *catalog) {
        for (uint32_t id = 0; id < interner_count(&catalog->value_types); id++) {
                const SampleType *type = catalog_value_type(catalog, id);
                MemoryKind kind = memory_kind_of(catalog_text(catalog, type->name));
                if (sample_type_is_offer(type) && kind && kind != MEMORY_RESIDENT)
                        return kind;
        }
        return MEMORY_NONE;
}

static void explain_no_memory(const Selector *selector, Buffer *text) {
        static const char *const explanations[MEMORY_KIND_COUNT] = {
                [MEMORY_GROWTH] = "no memory growth was sampled there. Either too little memory was touched "
                                  "for the first time, or it was not recorded: `tracectl status --full` "
                                  "must show RecordMemory=yes.",
                [MEMORY_ALLOCATED] = "no allocation was sampled there, and none can be added now. `sudo "
                                     "tracectl start --allocations --pid N --duration 5min` samples them "
                                     "from then on.",
                [MEMORY_LIVE] =
                        "no allocation that was sampled there was still live at its end. `sudo "
                        "tracectl start --allocations --pid N --duration 5min` samples them from then "
                        "on; those of .NET are only in --memory allocated.",
                [MEMORY_RESIDENT] =
                        "no resident memory was recorded there. For that, `tracectl status --full` "
                        "must show RecordMemory=yes.",
        };
        MemoryKind kind = selector->selection->memory, other = memory_on_offer(&selector->sources->catalog);

        buffer_printf(text, ", but %s", explanations[kind]);
        if (other && other != kind)
                buffer_printf(text, HINT_LINE "--memory %s", memory_types[other].name);
}

static void explain_quiet(const Selector *selector, bool of_time, Buffer *text) {
        Span window = selector->window.span, held = selector->sources->held;
        bool of_records = selector->writer->type->takes_records;

        buffer_append_text(text, of_time      ? ", but no recorded process was sampled on a CPU in that time."
                                 : of_records ? ", but no event was recorded in that time."
                                              : ", but no such event was recorded in that time.");
        if (of_records && selector->writer->type->none_found)
                buffer_printf(text, " So it %s", selector->writer->type->none_found);
        if (window.start_ns > held.start_ns || window.end_ns < held.end_ns - MIN_GAP_NS)
                advise_window(selector, text);
}

/* Goes on after what the input holds. */
static void explain_held(const Selector *selector, const ProcessTotals *others, Buffer *text) {
        Span window = selector->window.span, held = selector->sources->held;
        bool of_records = selector->writer->type->takes_records;
        bool has_waits = selector->sources->catalog.recording.has_waits;
        bool of_time = !of_records && !selector->selection->event_name && !selector->selection->memory;
        bool hides_waits = of_time && selector->selection->time == TIME_CPU && has_waits;
        MemoryKind offered = of_time ? memory_on_offer(&selector->sources->catalog) : MEMORY_NONE;
        bool is_outside = window.end_ns <= held.start_ns || window.start_ns >= held.end_ns;

        if (others->processes.count > 0) {
                buffer_printf(text, ", and the window has %s of ", of_records ? "events" : "samples");
                describe_programs(others, text);
                buffer_append_text(text, hides_waits
                                                 ? ". Select one of those, or give --time wall for waits too."
                                                 : ". Select one of those.");
                advise_process(selector, others, text);
        } else if (is_outside) {
                buffer_append_text(text, ".");
                advise_window(selector, text);
        } else if (lies_in_gap(selector)) {
                buffer_append_text(text, ", with a gap: nothing was being recorded in that time.");
                advise_window(selector, text);
        } else if (selector->selection->memory)
                explain_no_memory(selector, text);
        else if (!of_records && selector->selection->time == TIME_BLOCKED)
                buffer_append_text(text,
                                   ", but no blocked time was recorded there, and none can be added now. "
                                   "`sudo tracectl start --off-cpu` records it from then on." HINT_LINE
                                   "--time cpu");
        else if (hides_waits)
                buffer_append_text(text, ", but no CPU time there. It has waits: give --time wall." HINT_LINE
                                         "--time wall");
        else if (offered && !selector->sources->catalog.recording.has_samples && !selector->sources->live)
                buffer_printf(text,
                              ", but no CPU time there. It has memory: give --memory %s." HINT_LINE
                              "--memory %s",
                              memory_types[offered].name, memory_types[offered].name);
        else
                explain_quiet(selector, of_time, text);
}

int summary_explain_empty(const Selector *selector, Error *error) {
        _cleanup_(process_totals_deinit) ProcessTotals others = { 0 };
        _cleanup_(buffer_deinit) Buffer text = { 0 };
        const Sources *sources = selector->sources;
        Span window = selector->window.span;
        const char *noun = selector->writer->type->takes_records ? "events" : "samples";

        if (process_totals_init(&others, selector, VERDICT_LEFT) < 0)
                return -ENOMEM;
        buffer_printf(&text, "no %s%s", noun,
                      others.processes.count > 0 ? " of the selected processes and threads" : "");
        describe_window(window, &text);
        describe_losses(selector, others.processes.count == 0, &text);

        if (sources->live && window.start_ns >= sources->now_ns && !span_is_none(sources->held)) {
                buffer_clear(&text);
                buffer_printf(&text, "no %s since %s, which lies in the future; %s holds up to %s.", noun,
                              format_moment(window.start_ns).text, sources->noun,
                              format_moment(sources->held.end_ns).text);
                advise_window(selector, &text);
        } else if (span_is_none(sources->held))
                buffer_printf(
                        &text, "; %s holds nothing yet.%s", sources->noun,
                        sources->live
                                ? " If the daemon is stopped, `sudo tracectl start` records from then on."
                                : "");
        else {
                if (summary_timeless_source(selector))
                        buffer_printf(&text, "; %s holds stacks without times", sources->noun);
                else
                        buffer_printf(&text, "; %s holds %s to %s", sources->noun,
                                      format_moment(sources->held.start_ns).text,
                                      format_moment(sources->held.end_ns).text);
                explain_held(selector, &others, &text);
        }
        return buffer_text(&text) ? error_set(error, -ENOMSG, "%s", (const char *) text.data) : -ENOMEM;
}

static void add_gap(Gaps *gaps, Span gap) {
        if (gap.end_ns - gap.start_ns < MIN_GAP_NS)
                return;
        if (gaps->count++ == 0)
                gaps->first = gap;
        gaps->total_ns += gap.end_ns - gap.start_ns;
}

static bool is_of_selected_host(const Selector *selector, const Source *source) {
        return !source->host ||
               selection_takes_host(selector->selection, &selector->sources->catalog, source->host);
}

static void warn_of_gaps(const Selector *selector, Warnings *warnings) {
        const Sources *sources = selector->sources;
        Span window = summary_window(selector);
        int64_t covered_ns = window.start_ns;
        Gaps gaps = { 0 };

        ARRAY_FOREACH(source, &sources->list) {
                if (!is_of_selected_host(selector, source))
                        continue;
                add_gap(&gaps, (Span){ .start_ns = covered_ns,
                                       .end_ns = MIN(source->span.start_ns, window.end_ns) });
                covered_ns = MAX(covered_ns, source->span.end_ns);
        }
        add_gap(&gaps, (Span){ .start_ns = covered_ns, .end_ns = window.end_ns });
        if (gaps.count == 0)
                return;

        int64_t length_ns = window.end_ns - window.start_ns;
        warnings_add(warnings,
                     "the window is only partly held: %s holds %s of its %s, and nothing from %s to %s%s.",
                     sources->noun, format_span(length_ns - gaps.total_ns).text, format_span(length_ns).text,
                     format_moment(gaps.first.start_ns).text, format_moment(gaps.first.end_ns).text,
                     gaps.count > 1 ? ", which is not the only gap" : "");
}

/* A change of settings begins a chunk, so each has its waits throughout or not at all. Older chunks tell
 * that only by having some. */
static void warn_of_missing_waits(const Selector *selector, Warnings *warnings) {
        const Sources *sources = selector->sources;
        Span window = summary_window(selector);
        Gaps gaps = { 0 };

        for (size_t index = 0, next = 0; index < sources->list.count; index++) {
                Source *source = &sources->list.items[index];
                /* Only the daemon knows of the waits that have not ended. */
                if (source->growing && !sources->live && window.end_ns > source->span.start_ns)
                        warnings_add(warnings,
                                     "%s is still open, so it lacks the waits that have not ended. Only its "
                                     "daemon has them: ask that one, by leaving out the input.",
                                     source->name);
                if (next < selector->sources_with_waits.count &&
                    selector->sources_with_waits.items[next] == index)
                        next++;
                else if (source->in_store && !(source->recorded & RECORDED_WAITS) &&
                         !(source->growing && !sources->live)) {
                        add_gap(&gaps, span_intersection(source->span, window));
                        source->lacks_kind = selector->selection->time == TIME_BLOCKED && !source->gave_kind;
                }
        }
        if (gaps.count > 0)
                warnings_add(warnings,
                             "%s holds no waits for %s of the window, first at %s. None can be added now: "
                             "they are recorded only after `sudo tracectl start --off-cpu`.",
                             sources->noun, format_span(gaps.total_ns).text,
                             format_moment(gaps.first.start_ns).text);
        if (selector->open_waits_losses > 0)
                warnings_add(warnings,
                             "the recorder broke off and lost the waits that had not ended, so blocked time "
                             "is too low from %s to %s%s.",
                             format_moment(selector->lacks_open_waits.start_ns).text,
                             format_moment(selector->lacks_open_waits.end_ns).text,
                             selector->open_waits_losses > 1 ? ", and at other times" : "");
}

Gaps summary_find_lack(const Selector *selector, bool (*lacks)(const Source *, const void *),
                       const void *userdata) {
        Span window = summary_window(selector);
        Gaps gaps = { 0 };

        ARRAY_FOREACH(source, &selector->sources->list)
                if (source->in_store && !source->gave_kind && is_of_selected_host(selector, source) &&
                    lacks(source, userdata)) {
                        add_gap(&gaps, span_intersection(source->span, window));
                        source->lacks_kind = true;
                }
        return gaps;
}

static bool lacks_growth(const Source *source, const void *userdata) {
        return !(source->recorded & RECORDED_GROWTH);
}

static void warn_of_missing_growth(const Selector *selector, Warnings *warnings) {
        const Sources *sources = selector->sources;
        Gaps gaps = summary_find_lack(selector, lacks_growth, NULL);

        if (gaps.count > 0)
                warnings_add(warnings,
                             "%s holds no memory growth for %s of the window, first at %s. None can be added "
                             "now: it is recorded only with RecordMemory=yes.",
                             sources->noun, format_span(gaps.total_ns).text,
                             format_moment(gaps.first.start_ns).text);
}

int summary_list_held(const Selector *selector, Span window, Spans *held) {
        ARRAY_FOREACH(source, &selector->sources->list)
                if (!source->lacks_kind && is_of_selected_host(selector, source) &&
                    spans_add(held, span_intersection(source->span, window)) < 0)
                        return -ENOMEM;
        return 0;
}

void summary_warn(const Selector *selector, Warnings *warnings) {
        if (!selector->writer->type->plan &&
            (selector->window.span.start_ns != INT64_MIN || selector->window.span.end_ns != INT64_MAX))
                warn_of_gaps(selector, warnings);
        if (selector->selection->time != TIME_CPU && !selector->writer->type->takes_records)
                warn_of_missing_waits(selector, warnings);
        if (selector->selection->memory == MEMORY_GROWTH)
                warn_of_missing_growth(selector, warnings);
        if (selector->event_gap_reason != CATALOG_NONE &&
            (selector->writer->type->takes_records || selector->writer->has_emitted ||
             selector->selection->memory == MEMORY_ALLOCATED ||
             (selector->selection->event_name && selector->selection->memory == MEMORY_NONE)))
                warnings_add(warnings,
                             "a program's events were not recorded for a part of this window (%s), so "
                             "some may be missing.",
                             catalog_text(&selector->sources->catalog, selector->event_gap_reason));
        if (selector->lacks_lines && !selector->writer->type->plan)
                warnings_add(warnings,
                             "the recorder could not look up all inlined functions in this window, so their "
                             "time may count for their callers unless --symbols finds the programs.");
        if (selector->lost_samples > 0 || selector->lost_records > 0)
                warnings_add(warnings,
                             "the recorder lost %" PRIu64 " samples and %" PRIu64
                             " other records in this window (%.200s), so %s or names may be missing.",
                             selector->lost_samples, selector->lost_records,
                             catalog_text(&selector->sources->catalog, selector->loss_reason),
                             selector->selection->memory       ? "bytes"
                             : selector->selection->event_name ? "events"
                                                               : "time");
}

static bool add_time(cJSON *result, const char *key, const Selector *selector, int64_t time_ns) {
        return summary_timeless_source(selector) ? json_add_text(result, key, NULL)
                                                 : json_add_time(result, key, time_ns);
}

/* Records have no weights to explain. */
static bool add_meaning(cJSON *result, const Selector *selector, const ProcessTotals *totals) {
        const Writer *writer = selector->writer;
        return (selector->taken.samples == 0 ||
                add_time(result, "firstSample", selector, selector->first_taken_ns)) &&
               json_add_text(result, "measure", writer_value_type(writer).name) &&
               json_add_text(result, "unit", writer_unit(writer)) &&
               json_add_text(result, "time", writer_time_kind(writer)) &&
               json_add_integer(result, "processCount", (int64_t) totals->processes.count) &&
               process_totals_add_programs(totals, writer->catalog, result);
}

int summary_to_json(const Selector *selector, cJSON *result) {
        _cleanup_(process_totals_deinit) ProcessTotals totals = { 0 };
        const Catalog *catalog = &selector->sources->catalog;
        uint32_t host = catalog->recording.has_many_hosts ? CATALOG_NONE : catalog->recording.host;
        Span window = summary_window(selector);

        if (process_totals_init(&totals, selector, VERDICT_TAKEN) < 0 ||
            !weight_to_json(catalog, selector->taken, result) ||
            (!selector->writer->type->takes_records && !add_meaning(result, selector, &totals)) ||
            !json_add_integer(result, "lost", (int64_t) selector->lost_samples) ||
            !add_time(result, "since", selector, window.start_ns) ||
            !add_time(result, "until", selector, window.end_ns) ||
            !json_add_text(result, "host", host != CATALOG_NONE ? catalog_text(catalog, host) : NULL))
                return -ENOMEM;

        return process_totals_add_processes(&totals, catalog, result) ? 0 : -ENOMEM;
}

#include "convert/select/event-summary.h"

#include "common/base/time-format.h"
#include "common/nettrace/event-choices.h"
#include "convert/payload/record-types.h"
#include "convert/select/event-offers.h"
#include "convert/select/summary.h"

static bool has_samples_of_others(const Selector *selector) {
        ARRAY_FOREACH(thread, &selector->threads)
                if (thread->verdict == VERDICT_LEFT && thread->in_window.samples > 0)
                        return true;
        return false;
}

static bool window_was_recorded(const Selector *selector) {
        ARRAY_FOREACH(source, &selector->sources->list) {
                Span shared = span_intersection(source->span, selector->window.span);
                if (shared.start_ns < shared.end_ns + !source->in_store)
                        return true;
        }
        return false;
}

/* Else none of it is no count of 0. */
static bool event_may_have_been_recorded(const Selector *selector) {
        ARRAY_FOREACH(source, &selector->sources->list)
                if (!source->lacks_kind && source_may_overlap(source, selector->window.span))
                        return true;
        return false;
}

static int explain_no_field(const EventSamples *samples, Error *error) {
        _cleanup_(buffer_deinit) Buffer list = { 0 };

        event_offers_describe_fields(samples->catalog, samples->name, &list);
        if (list.size == 0)
                buffer_append(&list, samples->perf_fields.data, samples->perf_fields.size);
        const char *fields = buffer_text(&list);
        if (!fields)
                return -ENOMEM;
        return error_set(error, -EOPNOTSUPP,
                         "%.100s has no field called %.100s that is an amount%s%s. Leave out --weight to "
                         "count the events.",
                         samples->name, samples->weight,
                         *fields ? ". Give --weight one of " : ", nor any other", fields);
}

static int explain_no_event(const EventSamples *samples, const Selector *selector, Error *error) {
        _cleanup_(buffer_deinit) Buffer list = { 0 };
        const Selection *selection = selector->selection;
        const SummedEvent *row = summed_event_of_word(selection->event_name);
        const char *noun = selector->sources->noun;

        if (samples->first_type != 0)
                return error_set(error, -ENOMSG, "%s has %.100s, but not in this window. Take a longer one.",
                                 noun, selection->event_name);
        if (row && !samples->name)
                return error_set(error, -ENOMSG, "%s has no event called %s. %s.", noun, row->word,
                                 row->advice);
        if (row)
                return error_set(error, -ENOMSG,
                                 "%s has no %s in this window: there was nothing of the kind, or it was not "
                                 "being recorded. %s.",
                                 noun, row->word, row->advice);

        event_offers_describe_names(samples->catalog, &list);
        const char *names = buffer_text(&list);
        if (!names)
                return -ENOMEM;
        return error_set(error, -ENOMSG,
                         "%s has no event called %.100s%s%.100s in this window. Leave out --event, or %s%s.",
                         noun, selection->event_name, selection->weight_field ? " with a field " : "",
                         selection->weight_field ?: "",
                         *names ? "give it one of " : "record some with --user-event or --dotnet", names);
}

int event_summary_check(EventSamples *samples, const Selector *selector, Error *error) {
        if (samples->first_type != 0 && samples->weight) {
                if (!samples->has_weight_field)
                        return explain_no_field(samples, error);
                if (selector->before_focus.value >= MAX_EVENT_SUM)
                        return event_samples_refuse_sum(samples, error);
        }
        /* Some chunks of a window may lack the event, so no reader can tell. */
        if (!samples->catalog->recording.seeks_value || selector->selection->memory ||
            selector->before_focus.samples > 0 || !window_was_recorded(selector))
                return 0;
        if (!selector->selection->may_keep_no_stack || !samples->name ||
            !event_may_have_been_recorded(selector))
                return has_samples_of_others(selector) ? 0 : explain_no_event(samples, selector, error);

        warnings_add(
                selector->writer->warnings,
                "the selection has no %.100s, which counts as 0. That is wrong if the event was not being "
                "recorded then.",
                samples->name);
        return event_samples_settle_empty(samples) ?: 1;
}

static void warn_of_flaws(const EventSamples *samples, const Selector *selector, Warnings *warnings) {
        static const char *const causes[FLAW_COUNT] = {
                [FLAW_MISSING] = "is missing, or no number,",
                [FLAW_NEGATIVE] = "is negative",
                [FLAW_HUGE] = "is 2^53 or more",
        };

        for (SampleFlaw flaw = 0; flaw < FLAW_COUNT; flaw++)
                if (causes[flaw] && selector->flaws[flaw] > 0)
                        warnings_add(warnings,
                                     "%.100s %s in %" PRIu64 " of %" PRIu64 " events, where it counts as 0.",
                                     samples->weight ?: "the size", causes[flaw], selector->flaws[flaw],
                                     selector->before_focus.samples);
        if (selector->flaws[FLAW_FRACTION] > 0)
                warnings_add(warnings,
                             "%.100s has fractions, and each stack's sum is rounded to a whole number.",
                             samples->weight);
}

/* Nothing tells a wait that still goes on from one whose end was lost, or whose process was killed. */
static void warn_of_open_waits(const EventSamples *samples, const Selector *selector, Warnings *warnings) {
        size_t count = 0;

        ARRAY_FOREACH(start, &samples->starts)
                count += start->is_open && start->time_ns < selector->window.span.end_ns &&
                         selection_takes_thread(selector->selection, samples->catalog,
                                                catalog_thread(samples->catalog, start->thread));
        if (count > 0)
                warnings_add(warnings,
                             "%zu wait%s began and had no end in what was read, so %s not counted. --event "
                             "Contention/Start counts the starts.",
                             count, count == 1 ? "" : "s", count == 1 ? "it is" : "they are");
}

typedef struct SoughtEvent {
        const EventSamples *samples;
        ChosenEvent event; /* without a provider if none was read, and the name is no word */
} SoughtEvent;

/* Older chunks tell no choices. */
static bool lacks_event(const Source *source, const void *userdata) {
        const SoughtEvent *sought = userdata;
        const char *choices = catalog_text(sought->samples->catalog, source->event_choices);

        if (!*choices || id_map_get_number(&sought->samples->giving_choices, source->event_choices))
                return false;
        return sought->event.provider ? !event_choices_take(choices, &sought->event)
                                      : streq(choices, EVENT_CHOICES_NONE);
}

static void warn_of_unrecorded_time(const EventSamples *samples, const Selector *selector,
                                    Warnings *warnings) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };
        const SummedEvent *row = summed_event_of_word(samples->name);
        SoughtEvent sought = { .samples = samples };

        if (samples->first_type != 0) {
                const RecordType *type = catalog_record_type(samples->catalog, samples->first_type - 1);
                record_type_append_name(samples->catalog, type, &name);
                row = summed_event_of_type(samples->catalog, type);
                sought.event = (ChosenEvent){ .provider = catalog_text(samples->catalog, type->provider),
                                              .name = buffer_text(&name) ?: "",
                                              .id = type->id };
        }
        if (row)
                sought.event = (ChosenEvent){
                        .provider = row->provider, .name = "", .id = row->id, .keyword = row->keyword
                };

        Gaps gaps = summary_find_lack(selector, lacks_event, &sought);
        if (gaps.count > 0)
                warnings_add(
                        warnings,
                        "%s holds no %.100s for %s of the window, first at %s, as it was not being recorded "
                        "then. None can be added now: that takes `sudo tracectl start %s%s` beforehand.",
                        selector->sources->noun, samples->name, format_span(gaps.total_ns).text,
                        format_moment(gaps.first.start_ns).text,
                        row && row->keyword ? "--dotnet " : "--user-event GLOB` or `--dotnet LIST",
                        row && row->keyword ? row->word : "");
}

void event_summary_warn(const EventSamples *samples, const Selector *selector, Warnings *warnings) {
        if (samples->has_weight_field || !samples->weight)
                warn_of_flaws(samples, selector, warnings);
        warn_of_open_waits(samples, selector, warnings);
        /* A selection that has none ends in an error, unless it is a side of a diff. */
        if (samples->name && !selector->selection->memory &&
            (selector->before_focus.samples > 0 || selector->selection->may_keep_no_stack))
                warn_of_unrecorded_time(samples, selector, warnings);
}

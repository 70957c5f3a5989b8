#include "convert/select/selector.h"

#include "common/base/time-format.h"
#include "common/store/layout.h"

/* Over a century of CPU time. It keeps every sum of weights within 63 bits. */
#define MAX_TOTAL_NS (UINT64_C(1) << 62)
#define MAX_LOSS_COUNT (UINT64_C(1) << 53)

/* A record that is held has a payload of its own. */
static void release(Event *held) {
        if (held->kind == EVENT_RECORD)
                free((void *) held->record.payload.data);
}

static int hold(Selector *selector, Event event) {
        if (ARRAY_RESERVE(&selector->held, selector->held.count + 1) < 0)
                return -ENOMEM;

        if (event.kind == EVENT_RECORD) {
                Bytes *payload = &event.record.payload;
                uint8_t *copy = malloc(payload->size + 1);
                if (!copy)
                        return -ENOMEM;
                payload->data = payload->size > 0 ? memcpy(copy, payload->data, payload->size) : copy;
        }
        return ARRAY_APPEND(&selector->held, event);
}

static uint32_t thread_of(const Event *event) {
        return event->kind == EVENT_SAMPLE ? event->sample.thread : event->record.thread;
}

static uint32_t stack_of(const Event *event) {
        return event->kind == EVENT_SAMPLE ? event->sample.stack : event->record.stack;
}

void selector_deinit(Selector *selector) {
        for (size_t i = selector->first_held; i < selector->held.count; i++)
                release(&selector->held.items[i]);
        ARRAY_DEINIT(&selector->threads);
        ARRAY_DEINIT(&selector->sources_with_waits);
        ARRAY_DEINIT(&selector->held);
        interpreter_fold_deinit(&selector->fold);
        backlog_deinit(&selector->backlog);
        focus_deinit(&selector->focus);
}

static Verdict judge(Selector *selector, uint32_t thread_id) {
        ThreadTotal *total = &selector->threads.items[thread_id];
        if (total->verdict != VERDICT_OPEN)
                return total->verdict;

        const Catalog *catalog = &selector->sources->catalog;
        const Thread *thread = catalog_thread(catalog, thread_id);
        if (selector->ended || !selection_asks_of_names(selector->selection) ||
            !process_awaits_name(catalog_process(catalog, thread->process)))
                total->verdict = selection_takes_thread(selector->selection, catalog, thread) ? VERDICT_TAKEN
                                                                                              : VERDICT_LEFT;
        return total->verdict;
}

static bool is_settled(Selector *selector, const Event *event) {
        if (event->time_ns < selector->window.span.start_ns)
                return true;
        if (selector->window.last_ns > 0 && !selector->ended)
                return false;
        return event->kind == EVENT_LOSS || judge(selector, thread_of(event)) != VERDICT_OPEN;
}

static void add_loss_count(uint64_t *sum, uint64_t count) {
        *sum += MIN(count, MAX_LOSS_COUNT - *sum);
}

/* The part of `count` that falls before a time, if it is spread evenly. Parts of adjacent windows add up. */
static uint64_t part_before(uint64_t count, Span span, int64_t time_ns) {
        return (uint64_t) ((__uint128_t) count * (uint64_t) (time_ns - span.start_ns) /
                           (uint64_t) (span.end_ns - span.start_ns));
}

/* These take nothing from any other kind of value. */
static bool take_loss_of_probes(Selector *selector, const char *reason, int64_t time_ns) {
        MemoryKind memory = selector->selection->memory;
        bool is_guards = streq(reason, PROBE_GUARD_LOSS), is_unprobed = streq(reason, UNPROBED_LOSS);

        if (memory != MEMORY_ALLOCATED && memory != MEMORY_LIVE)
                return is_guards || is_unprobed;
        if (is_guards)
                warnings_add(
                        selector->writer->warnings,
                        "the guard ended the boost of --allocations early, just before %s, as it slowed a "
                        "process too much. Later allocations and frees are missing.",
                        format_moment(time_ns).text);
        if (is_unprobed && !TAKE_GENERIC(selector->told_of_unprobed, true))
                warnings_add(selector->writer->warnings,
                             "the allocator of a process in the scope of --allocations had no probes. The "
                             "daemon's log tells which and why, just before %s.",
                             format_moment(time_ns).text);
        return is_guards || is_unprobed;
}

/* Cuts a loss down to the window. Returns false if nothing is left. */
static bool take_loss(Selector *selector, Event *event) {
        Loss *loss = &event->loss;
        Span whole = { event->time_ns - loss->duration_ns, event->time_ns + 1 },
             window = selector->window.span;
        Span part = { MAX(whole.start_ns, window.start_ns), MIN(whole.end_ns, window.end_ns) };
        if (part.start_ns >= part.end_ns ||
            !selection_takes_host(selector->selection, &selector->sources->catalog, loss->host))
                return false;

        loss->samples = part_before(loss->samples, whole, part.end_ns) -
                        part_before(loss->samples, whole, part.start_ns);
        loss->other_records = part_before(loss->other_records, whole, part.end_ns) -
                              part_before(loss->other_records, whole, part.start_ns);
        event->time_ns = part.end_ns - 1;
        loss->duration_ns = event->time_ns - part.start_ns;

        const char *reason = catalog_text(&selector->sources->catalog, loss->reason);
        if (streq(reason, STREAM_CUT_LOSS) || streq(reason, NOT_ENABLED_LOSS)) {
                selector->event_gap_reason = selector->event_gap_reason ?: loss->reason;
                return true;
        }
        if (take_loss_of_probes(selector, reason, event->time_ns))
                return true;
        if (streq(reason, SOURCE_LINES_LOSS)) {
                selector->lacks_lines = true;
                return true;
        }
        if (streq(reason, OPEN_WAITS_LOSS)) {
                if (selector->open_waits_losses++ == 0)
                        selector->lacks_open_waits = part;
                return true;
        }
        add_loss_count(&selector->lost_samples, loss->samples);
        add_loss_count(&selector->lost_records, loss->other_records);
        if (selector->loss_reason == CATALOG_NONE)
                selector->loss_reason = loss->reason;
        return true;
}

static bool is_wait(const Selector *selector, const Sample *sample) {
        return catalog_value_type(&selector->sources->catalog, sample->type)->is_wait;
}

/* Cuts a wait, or a runtime's sample, down to the window, if any of it lies there. */
static void clip_stretch(Span window, Event *event) {
        Sample *sample = &event->sample;
        uint64_t weight_ns = sample_total(sample);
        Span part = { MAX(event->time_ns + 1 - (int64_t) weight_ns, window.start_ns),
                      MIN(event->time_ns + 1, window.end_ns) };
        if (part.start_ns >= part.end_ns || (uint64_t) (part.end_ns - part.start_ns) == weight_ns)
                return;

        event->time_ns = part.end_ns - 1;
        sample->count = 1;
        sample->value = (uint64_t) (part.end_ns - part.start_ns);
}

/* A record counts as a sample of no weight, unless it only comes beside the samples. */
static Weight weight_of(const Selector *selector, const Event *event) {
        return event->kind == EVENT_SAMPLE ? weight_of_sample(&event->sample)
                                           : (Weight){ .samples = selector->writer->type->takes_records };
}

static bool take_sample(Selector *selector, const Event *event) {
        if (event->time_ns < selector->window.span.start_ns || event->time_ns >= selector->window.span.end_ns)
                return false;

        ThreadTotal *total = &selector->threads.items[thread_of(event)];
        bool is_taken = total->verdict == VERDICT_TAKEN;
        weight_add(is_taken ? &selector->before_focus : &total->in_window, weight_of(selector, event));
        if (is_taken && event->kind == EVENT_SAMPLE)
                selector->flaws[event->sample.flaw]++;
        return is_taken;
}

static int deliver(Selector *selector, const Event *event, Error *error) {
        Writer *writer = selector->writer;

        if (event->kind != EVENT_LOSS) {
                if (selector->taken.samples == 0)
                        selector->first_taken_ns = event->time_ns;
                weight_add(&selector->taken, weight_of(selector, event));
                weight_add(&selector->threads.items[thread_of(event)].in_window, weight_of(selector, event));
        }
        if (!selector->begun && writer->type->begin) {
                int r = writer->type->begin(writer,
                                            MAX(selector->window.span.start_ns,
                                                MIN(selector->sources->held.start_ns, event->time_ns)));
                if (r < 0)
                        return r;
        }
        selector->begun = true;
        return writer->type->add(writer, event, error);
}

static int pass_on(Selector *selector, const Event *event, Error *error) {
        const Span *span = &selector->window.span;
        bool is_loss = event->kind == EVENT_LOSS;
        Event clipped;

        if (is_loss) {
                clipped = *event;
                event = &clipped;
        } else if (event->kind == EVENT_SAMPLE &&
                   (is_wait(selector, &event->sample) || sample_is_stretch(&event->sample))) {
                clipped = *event;
                clip_stretch(*span, &clipped);
                event = &clipped;
        }
        if (!(is_loss ? take_loss(selector, &clipped) : take_sample(selector, event)))
                return 0;

        if (!is_loss && !selector->selection->is_native) {
                clipped = *event;
                event = &clipped;
                if (interpreter_fold_stack(&selector->fold, &selector->sources->catalog,
                                           event->kind == EVENT_SAMPLE ? &clipped.sample.stack
                                                                       : &clipped.record.stack) < 0)
                        return -ENOMEM;
        }

        LateNamer *namer = selector->sources->late_namer;
        if (namer && !is_loss && namer->note_stack(namer, stack_of(event)) < 0)
                return -ENOMEM;

        if (event->kind == EVENT_SAMPLE && value_type_is_time(event->sample.type))
                selector->writer->time_kinds |= 1U << event->sample.type;
        if (!selection_asks_of_frames(selector->selection))
                return deliver(selector, event, error);
        selector->backlog.adds_up = selector->writer->type->ignores_order;
        return backlog_add(&selector->backlog, event);
}

static int release_held(Selector *selector, Error *error) {
        Event *held = selector->held.items;

        while (selector->first_held < selector->held.count &&
               is_settled(selector, &held[selector->first_held])) {
                int r = pass_on(selector, &held[selector->first_held], error);
                release(&held[selector->first_held++]);
                if (r < 0)
                        return r;
        }
        if (selector->first_held * 2 > selector->held.count) {
                selector->held.count -= selector->first_held;
                memmove(held, held + selector->first_held, selector->held.count * sizeof *held);
                selector->first_held = 0;
        }
        return 0;
}

static bool is_wanted_time(const Selector *selector, const Sample *sample) {
        TimeKind time = selector->selection->time;
        return time == TIME_WALL || (time == TIME_BLOCKED) == is_wait(selector, sample);
}

static int note_wait(Selector *selector, int64_t time_ns) {
        const Sources *sources = selector->sources;
        size_t count = selector->sources_with_waits.count;
        size_t last = count > 0 ? selector->sources_with_waits.items[count - 1] : 0, index = last;

        while (index + 1 < sources->list.count && sources->list.items[index + 1].span.start_ns <= time_ns)
                index++;
        return count > 0 && index == last ? 0 : ARRAY_APPEND(&selector->sources_with_waits, index);
}

int selector_add(Selector *selector, const Event *event, Error *error) {
        if (event->kind == EVENT_SAMPLE) {
                if (is_wait(selector, &event->sample) && note_wait(selector, event->time_ns) < 0)
                        return -ENOMEM;
                if (!is_wanted_time(selector, &event->sample))
                        return 0;
                if (selector->source)
                        selector->source->gave_kind = true;
                selector->seen_ns += sample_total(&event->sample);
                if (selector->seen_ns > MAX_TOTAL_NS)
                        return error_set(error, -EOVERFLOW,
                                         "the samples add up to over a century, so the input is damaged.");
        }
        if (event->kind == EVENT_RECORD && selector->writer->type->note) {
                int r = selector->writer->type->note(selector->writer, event);
                if (r < 0)
                        return r;
        }
        while (event->kind != EVENT_LOSS && selector->threads.count <= thread_of(event))
                if (ARRAY_APPEND(&selector->threads, (ThreadTotal){ 0 }) < 0)
                        return -ENOMEM;

        Window *window = &selector->window;
        if (window->last_ns > 0 && !(event->kind == EVENT_RECORD && selector->writer->type->takes_marks))
                window->span.start_ns = MAX(window->span.start_ns, event->time_ns - window->last_ns);
        if (selector->held.count == 0 && is_settled(selector, event))
                return pass_on(selector, event, error);
        return hold(selector, *event) < 0 ? -ENOMEM : release_held(selector, error);
}

int selector_end(Selector *selector, Error *error) {
        Window *window = &selector->window;
        Span held = selector->sources->held;

        selector->ended = true;
        if (window->last_ns > 0)
                window->span = (Span){ MAX(held.end_ns - window->last_ns, 0), held.end_ns };
        return release_held(selector, error);
}

static int deliver_if_focused(void *userdata, const Event *event, Error *error) {
        Selector *selector = userdata;
        /* What has no stack and only comes beside the samples, such as a collection's pause, is their
         * setting. */
        bool is_setting = event->kind == EVENT_LOSS ||
                          (event->kind == EVENT_RECORD && stack_of(event) == CATALOG_NONE &&
                           !selector->writer->type->takes_records);

        int r = is_setting ? 1 : focus_keeps(&selector->focus, stack_of(event));
        return r > 0 ? deliver(selector, event, error) : r;
}

int selector_apply_focus(Selector *selector, cJSON *result, Error *error) {
        const Selection *selection = selector->selection;
        if (!selection_asks_of_frames(selection))
                return 0;

        selector->focus = (Focus){ .selection = selection, .catalog = &selector->sources->catalog };
        int r = backlog_replay(&selector->backlog, deliver_if_focused, selector, error);
        backlog_deinit(&selector->backlog);
        if (r < 0)
                return r;
        if (selector->focus.has_kept)
                focus_warn_of_unmatched(&selector->focus, selector->writer->warnings);
        else if (!selection->may_keep_no_stack && selector->before_focus.samples > 0)
                return focus_explain_none_kept(&selector->focus, error);
        focus_deinit(&selector->focus);

        cJSON *before = cJSON_AddObjectToObject(result, "beforeFocus");
        return json_add_integer(before, "samples", (int64_t) selector->before_focus.samples) &&
                               json_add_integer(before, "value", (int64_t) selector->before_focus.value)
                       ? 0
                       : -ENOMEM;
}

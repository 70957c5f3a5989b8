#include "convert/select/event-samples.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "common/base/clock.h"
#include "common/nettrace/dotnet-allocations.h"
#include "common/nettrace/dotnet-ids.h"
#include "convert/payload/record-types.h"
#include "convert/read/perf/perf-events.h"
#include "convert/select/perf-details.h"
#include "convert/stream/named-frames.h"

/* Of a wait that crosses an edge of the window, so much more is looked for. */
#define WAIT_MARGIN_NS (60 * NS_PER_SEC)
/* A start that is so much older than its wait is another's, whose end was lost. */
#define MAX_START_LEAD_NS NS_PER_SEC
/* Of all that is read, selected or not. The selector's sums hold twice as much. */
#define MAX_TOTAL 0x1p61

#define NO_STACK_FRAME "[no stack]"
#define UNKNOWN_LEAF_FRAME "[unknown type]"

int event_samples_init(EventSamples *samples, const Selection *selection, Catalog *catalog) {
        const char *name = selection->event_name, *field = selection->weight_field;

        *samples = (EventSamples){ .selection = selection, .catalog = catalog };
        if (!name)
                return 0;

        const SummedEvent *row =
                selection->memory || memory_kind_of(name) == MEMORY_NONE ? summed_event_of_word(name) : NULL;
        samples->name = row || !summed_name_is_reserved(name) ? name : NULL;
        samples->weight = field || !row ? field : row->weight;
        if (asprintf(&samples->value_name, "%s%s%s", name, field ? "." : "", field ?: "") >= 0)
                return 0;
        samples->value_name = NULL;
        return -ENOMEM;
}

void event_samples_deinit(EventSamples *samples) {
        free(samples->value_name);
        ARRAY_FOREACH(type, &samples->types)
                layout_deinit(&type->layout);
        ARRAY_DEINIT(&samples->types);
        id_map_deinit(&samples->giving_choices);
        id_map_deinit(&samples->past_ticks);
        interner_deinit(&samples->waiters);
        ARRAY_DEINIT(&samples->starts);
        id_map_deinit(&samples->stacks_with_leaf);
        ARRAY_DEINIT(&samples->fractions);
        decoder_deinit(&samples->decoder);
        buffer_deinit(&samples->leaf);
        buffer_deinit(&samples->perf_fields);
}

Span event_samples_widen(const EventSamples *samples, Span window) {
        if (!samples->name || !summed_name_is_of_waits(samples->name))
                return window;
        return (Span){ .start_ns = MAX(window.start_ns, INT64_MIN + WAIT_MARGIN_NS) - WAIT_MARGIN_NS,
                       .end_ns = MIN(window.end_ns, INT64_MAX - WAIT_MARGIN_NS) + WAIT_MARGIN_NS };
}

static int put_value_type(EventSamples *samples, const char *provider) {
        const char *unit = samples->selection->memory ? UNIT_BYTES
                           : samples->weight          ? summed_unit_of_field(provider, samples->weight)
                                                      : UNIT_COUNT;
        SampleType type = { 0 };

        if (catalog_put_text(samples->catalog, bytes_of_text(samples->value_name), &type.name) < 0 ||
            catalog_put_text(samples->catalog, bytes_of_text(unit), &type.unit) < 0)
                return -ENOMEM;
        return catalog_put_value_type(samples->catalog, &type, &samples->value_type);
}

/* Only the runtime's events have units, and their names all have a slash. */
int event_samples_settle_empty(EventSamples *samples) {
        bool is_of_runtime = summed_event_of_word(samples->name) || strchr(samples->name, '/');

        if (samples->first_type == 0 && put_value_type(samples, is_of_runtime ? DOTNET_PROVIDER : "") < 0)
                return -ENOMEM;
        if (!samples->catalog->recording.has_samples)
                samples->catalog->recording.value_type = samples->value_type;
        return 0;
}

/* The first type that is summed settles what the name means. */
static int admit_type(EventSamples *samples, uint32_t id, Error *error) {
        const Catalog *catalog = samples->catalog;
        const char *provider = catalog_text(catalog, catalog_record_type(catalog, id)->provider);

        if (samples->selection->time != TIME_CPU)
                return error_set(error, -EDOM,
                                 "--event %.100s takes the place of time, and is never added to it. Leave "
                                 "out --time.",
                                 samples->name);
        if (samples->first_type == 0) {
                samples->first_type = id + 1;
                return put_value_type(samples, provider);
        }

        const char *first =
                catalog_text(catalog, catalog_record_type(catalog, samples->first_type - 1)->provider);
        if (strcasecmp(first, provider) == 0)
                return 0;
        return error_set(error, -ENOTUNIQ,
                         "several providers have an event called %.100s. Give --event one with its provider: "
                         "%.200s/%.100s or %.200s/%.100s.",
                         samples->name, first, samples->name, provider, samples->name);
}

static int learn_type(EventSamples *samples, uint32_t id, SummedType *type, Error *error) {
        const Catalog *catalog = samples->catalog;
        const RecordType *record = catalog_record_type(catalog, id);

        int r = summed_role_of_type(catalog, record, samples->name);
        if (r < 0)
                return r;
        *type = (SummedType){ .is_known = true, .role = (SummedRole) r };
        if (type->role != SUMMED_ITSELF)
                return 0;
        if (record_type_init_layout(catalog, record, NOTATION_TEXT, &type->layout) < 0)
                return -ENOMEM;

        type->is_of_perf = streq(catalog_text(catalog, record->provider), PERF_PROVIDER) &&
                           field_find(&type->layout, "details") != NO_FIELD;
        type->row = summed_event_of_type(catalog, record);
        if (type->row && type->row->leaf)
                type->leaf = field_find(&type->layout, type->row->leaf);

        uint32_t weight = samples->weight ? field_find(&type->layout, samples->weight) : NO_FIELD;
        type->weight = field_is_quantity(&type->layout.fields.items[weight]) ? weight : NO_FIELD;
        /* An old runtime's wait declares no length, which the times then give. */
        samples->has_weight_field |= type->weight != NO_FIELD ||
                                     (type->row && samples->weight && samples->weight == type->row->weight);
        return admit_type(samples, id, error);
}

/* A host's process has one row in the catalog for each of its names and cgroups, and a thread likewise. */
static WaitStart *find_start(EventSamples *samples, uint32_t thread_id) {
        const Thread *thread = catalog_thread(samples->catalog, thread_id);
        const Process *process = catalog_process(samples->catalog, thread->process);
        const uint32_t key[] = { process->host, process->host ? process->pid : thread->process, thread->tid };
        uint32_t id;

        int r = interner_put(&samples->waiters, key, sizeof key, &id);
        if (r < 0 || (r > 0 && ARRAY_APPEND(&samples->starts, (WaitStart){ 0 }) < 0))
                return NULL;
        return &samples->starts.items[id];
}

static double read_field(EventSamples *samples, const SummedType *type, uint32_t field, const Event *event) {
        return field == NO_FIELD
                       ? NAN
                       : field_read_number(&samples->decoder, &type->layout, field, event->record.payload);
}

static double read_weight(EventSamples *samples, const SummedType *type, const Event *event) {
        if (!type->is_of_perf)
                return read_field(samples, type, type->weight, event);

        double weight = perf_details_read_number(event->record.payload, samples->weight);
        samples->has_weight_field |= !isnan(weight);
        if (samples->perf_fields.size == 0)
                perf_details_describe_fields(event->record.payload, &samples->perf_fields);
        return weight;
}

/* Gives the sample its start's stack. Older runtimes do not tell the length, which the times then do. */
static int end_wait(EventSamples *samples, const SummedType *type, const Event *event, Sample *sample,
                    double *weight) {
        double length_ns = read_field(samples, type, field_find(&type->layout, type->row->weight), event);
        WaitStart *start = find_start(samples, sample->thread);
        if (!start)
                return -ENOMEM;

        double age_ns = (double) (event->time_ns - start->time_ns);
        if (TAKE_GENERIC(start->is_open, false) && !(age_ns > length_ns + (double) MAX_START_LEAD_NS)) {
                sample->stack = start->stack;
                length_ns = isnan(length_ns) ? age_ns : length_ns;
        }
        sample->is_stretch = samples->weight && streq(samples->weight, type->row->weight);
        if (sample->is_stretch)
                *weight = length_ns;
        return 0;
}

static int add_leaf(EventSamples *samples, const char *leaf, uint32_t *stack) {
        uint32_t text;
        if (catalog_put_text(samples->catalog, bytes_of_text(leaf), &text) < 0)
                return -ENOMEM;

        uint64_t key = (uint64_t) *stack << 32 | text;
        uint32_t known = (uint32_t) id_map_get_number(&samples->stacks_with_leaf, key);
        if (known == CATALOG_NONE &&
            (catalog_put_stack_with_leaf(samples->catalog, *stack, leaf, &known) < 0 ||
             id_map_put_number(&samples->stacks_with_leaf, key, known) < 0))
                return -ENOMEM;
        *stack = known;
        return 0;
}

static int complete_stack(EventSamples *samples, const SummedType *type, Bytes payload, uint32_t *stack) {
        if (*stack == CATALOG_NONE && add_leaf(samples, NO_STACK_FRAME, stack) < 0)
                return -ENOMEM;
        if (!type->row || !type->row->leaf)
                return 0;

        buffer_clear(&samples->leaf);
        field_append_text(&samples->decoder, &type->layout, type->leaf, payload, &samples->leaf);
        const char *leaf = buffer_text(&samples->leaf);
        return leaf ? add_leaf(samples, *leaf ? leaf : UNKNOWN_LEAF_FRAME, stack) : -ENOMEM;
}

/* What rounding leaves over goes to the stack's next sample, so that many small values add up. */
static int set_value(EventSamples *samples, double weight, Sample *sample) {
        if (!(weight >= 0 && weight < (double) MAX_EVENT_SUM)) {
                sample->flaw = isnan(weight) ? FLAW_MISSING : weight < 0 ? FLAW_NEGATIVE : FLAW_HUGE;
                return 0;
        }
        sample->value = (uint64_t) weight;
        double rest = weight - (double) sample->value;
        if (rest == 0)
                return 0;

        while (samples->fractions.count <= sample->stack)
                if (ARRAY_APPEND(&samples->fractions, 0) < 0)
                        return -ENOMEM;
        double *fraction = &samples->fractions.items[sample->stack];
        *fraction += rest;
        if (*fraction >= 0.5) {
                *fraction -= 1;
                sample->value++;
        }
        /* Nobody misses a part of a nanosecond. */
        sample->flaw = sample->is_stretch ? FLAW_NONE : FLAW_FRACTION;
        return 0;
}

int event_samples_refuse_sum(const EventSamples *samples, Error *error) {
        return error_set(error, -EOVERFLOW,
                         "the values of %.100s add up to more than 2^53, which is the limit. If it is an "
                         "amount, and no id or time of day, take a shorter window.",
                         samples->weight);
}

/* Each kind stands for all bytes, so ticks count only until a process sends the other. Our own recordings
 * have samples for the purpose; the events in them are capped. */
static int counts_as_allocation(EventSamples *samples, const Source *source, const Record *record) {
        uint32_t process = catalog_thread(samples->catalog, record->thread)->process;

        if (input_lives(source->input) != LIFE_IS_TOLD)
                return false;
        if (catalog_record_type(samples->catalog, record->type)->id == DOTNET_ALLOCATION_TICK)
                return id_map_get_number(&samples->past_ticks, process) == 0;
        return id_map_put_number(&samples->past_ticks, process, true) < 0 ? -ENOMEM : true;
}

static double weigh_allocation(const EventSamples *samples, const Record *record) {
        const RecordType *type = catalog_record_type(samples->catalog, record->type);
        DotnetAllocation allocation;

        return dotnet_read_allocation(type->id, cursor_make(record->payload.data, record->payload.size, 0),
                                      type->pointer_bytes, &allocation)
                       ? (double) allocation.size_bytes
                       : NAN;
}

static int add_sample(EventSamples *samples, const Source *source, const SummedType *type, const Event *event,
                      Selector *selector, Error *error) {
        const Record *record = &event->record;
        Event made = {
                .kind = EVENT_SAMPLE,
                .time_ns = event->time_ns,
                .sample = { .thread = record->thread,
                            .stack = record->stack,
                            .type = samples->value_type,
                            .count = 1 },
        };
        int r = samples->selection->memory ? counts_as_allocation(samples, source, record) : true;
        if (r <= 0)
                return r;

        double weight = samples->selection->memory ? weigh_allocation(samples, record)
                        : samples->weight          ? read_weight(samples, type, event)
                                                   : 1;

        if ((type->row && type->row->start_id != 0 &&
             end_wait(samples, type, event, &made.sample, &weight) < 0) ||
            complete_stack(samples, type, record->payload, &made.sample.stack) < 0 ||
            set_value(samples, weight, &made.sample) < 0 ||
            id_map_put_number(&samples->giving_choices, source->event_choices, true) < 0)
                return -ENOMEM;

        samples->total += (double) made.sample.value;
        if (samples->total > MAX_TOTAL)
                return event_samples_refuse_sum(samples, error);
        r = input_check_value_type(samples->catalog, samples->value_type, error);
        return r < 0 ? source_explain(source, r, error) : selector_add(selector, &made, error);
}

static int begin_wait(EventSamples *samples, const Event *event) {
        WaitStart *start = find_start(samples, event->record.thread);
        if (!start)
                return -ENOMEM;
        *start = (WaitStart){ .is_open = true,
                              .thread = event->record.thread,
                              .stack = event->record.stack,
                              .time_ns = event->time_ns };
        return 0;
}

int event_samples_add(EventSamples *samples, const Source *source, const Event *event, Selector *selector,
                      Error *error) {
        uint32_t id = event->record.type;

        while (samples->types.count <= id)
                if (ARRAY_APPEND(&samples->types, (SummedType){ 0 }) < 0)
                        return -ENOMEM;
        SummedType *type = &samples->types.items[id];
        int r = type->is_known ? 0 : learn_type(samples, id, type, error);
        if (r >= 0 && type->role != SUMMED_NOT)
                r = type->role == SUMMED_AS_START ? begin_wait(samples, event)
                                                  : add_sample(samples, source, type, event, selector, error);
        /* A nettrace that had both the record and its sample would count it twice. */
        if (r < 0 || event->record.is_only_summed ||
            (type->role != SUMMED_NOT && selector->writer->type == &nettrace_writer))
                return r;

        /* A mark has no stack by which --focus could leave it out. */
        Event passed = *event;
        if (selector->writer->type->takes_marks)
                passed.record.stack = CATALOG_NONE;
        return selector_add(selector, &passed, error);
}

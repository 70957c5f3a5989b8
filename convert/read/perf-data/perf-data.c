/* Turns a perf.data's records into events. */
#include "convert/read/perf-data/perf-data.h"

#include "common/base/time-format.h"
#include "convert/read/perf-data/order.h"
#include "convert/read/perf-data/sample-stacks.h"
#include "convert/read/perf-data/tracepoints.h"
#include "convert/read/perf/perf-waits.h"

/* The order of a sound recording is never out by this much. */
#define MAX_QUIET_STEP_BACK_NS NS_PER_SEC
/* Samples that a filter of `perf record --filter` has dropped are not lost. */
#define LOST_TO_FILTER (1 << 15)
#define MIN_OUTGROWN_PERCENT 1

#if defined(__aarch64__)
#define OWN_ARCHITECTURE ARCHITECTURE_AARCH64
#else
#define OWN_ARCHITECTURE ARCHITECTURE_X86_64
#endif

typedef struct PerfDataReader {
        Reader reader;
        ReadContext *context;
        PerfDataHeader header;
        Evidence evidence;
        PerfContainer container;
        PerfOrder order;
        Machine machine;
        SampleStacks stacks;
        Tracepoints tracepoints;
        PerfEvents events;
        PerfWaits waits;
        IdMap counts; /* by counter: its last reading */
        Buffer details;

        PerfDataRecord first; /* that gives an event; read by `begin` */
        bool has_first, has_begun, ended;
        int64_t now_ns, step_back_ns;
        uint64_t told_losses, summed_losses, strays, throttles;
} PerfDataReader;

static void advance_clock(PerfDataReader *perf, uint64_t own_ns) {
        if (own_ns == 0)
                return;

        int64_t time_ns = MAX((int64_t) own_ns + perf->header.wall_offset_ns, 0);
        time_ns = MIN(time_ns, (int64_t) PERF_MAX_TIME_NS);
        perf->step_back_ns = MAX(perf->step_back_ns, perf->now_ns - time_ns);
        perf->now_ns = MAX(perf->now_ns, time_ns);
        perf->reader.span.end_ns = perf->now_ns + 1;
}

static int place_sample(PerfDataReader *perf, const PerfDataSample *sample, Error *error,
                        uint32_t *ret_thread, uint32_t *ret_stack) {
        Machine *machine = &perf->machine;
        const PerfOrigin *origin = &sample->origin;
        uint32_t cgroup = (uint32_t) id_map_get_number(&machine->cgroups, sample->cgroup);
        Task *task;

        if (tasks_get(&machine->tasks, origin->pid, origin->tid, &task) < 0 ||
            tasks_put_thread(&machine->tasks, task, origin->tid, cgroup, ret_thread) < 0)
                return -ENOMEM;

        machine->images.time_ns = (int64_t) origin->time_ns;
        int r = sample_stacks_put(
                &perf->stacks, sample, task->process,
                perf->header.has_architecture ? perf->header.architecture : OWN_ARCHITECTURE, ret_stack);
        return r == -EOPNOTSUPP ? perf_container_refuse("has deferred call chains", error) : r;
}

static int add_as_record(PerfDataReader *perf, const PerfDataSample *sample, uint32_t kind, Error *error) {
        Record record = { 0 };

        buffer_clear(&perf->details);
        if (tracepoints_describe(&perf->tracepoints, &perf->header, sample, &perf->details) < 0 ||
            !buffer_text(&perf->details))
                return -ENOMEM;
        record.payload = (Bytes){ perf->details.data, perf->details.size };
        return place_sample(perf, sample, error, &record.thread, &record.stack)
                       ?: perf_events_add_record(&perf->events, kind, perf->now_ns, record);
}

static int add_switch(PerfDataReader *perf, const PerfDataSample *sample, const Event *leaving) {
        PerfSwitch change;
        int r = tracepoints_read_switch(&perf->tracepoints, &perf->header, sample, &change);
        return r > 0 ? perf_waits_switch(&perf->waits, change, leaving) : r;
}

static int add_sample_of(PerfDataReader *perf, const PerfDataSample *sample, const PerfAttribute *attribute,
                         uint64_t period, Error *error) {
        const ReadOptions *options = perf->context->options;
        uint32_t id;
        if (perf_events_put_kind(&perf->events, bytes_of_text(attribute->name), &id) < 0)
                return -ENOMEM;

        PerfKind *kind = &perf->events.kinds.items[id];
        bool is_wait = kind->is_switch && options->blocked;
        kind->records++;
        kind->period = period ?: kind->period;
        if (perf_gives_records(options))
                return add_as_record(perf, sample, id, error);
        if (!is_wait && !perf_events_wants(&perf->events, id))
                return 0;
        if (!is_wait)
                perf_waits_note_running(&perf->waits, sample->origin.tid);
        if (!is_wait && options->blocked_only)
                return 0;

        Event event = { .kind = EVENT_SAMPLE,
                        .time_ns = perf->now_ns,
                        .sample = {
                                .cpu = sample->origin.cpu, .count = 1, .value = MAX(period, UINT64_C(1)) } };
        int r = place_sample(perf, sample, error, &event.sample.thread, &event.sample.stack);
        if (r < 0)
                return r;
        return is_wait ? add_switch(perf, sample, &event) : perf_events_add_sample(&perf->events, id, &event);
}

/* The leader of a group is sampled, and each member's period is what it has counted since the last sample. */
static int add_samples_of_group(PerfDataReader *perf, PerfDataSample *sample, Error *error) {
        bool is_by_thread = sample->origin.attribute->kernel.inherit;

        for (uint64_t id, count; perf_fields_next_counter(sample, &id, &count);) {
                const PerfAttribute *attribute = perf_header_find_attribute(&perf->header, id);
                uint64_t key = is_by_thread ? id ^ (uint64_t) sample->origin.tid << 32 : id,
                         before = id_map_get_number(&perf->counts, key);
                if (!attribute || count == 0 || count == before)
                        continue;

                int r = id_map_put_number(&perf->counts, key, count);
                if (r >= 0)
                        r = add_sample_of(perf, sample, attribute, count > before ? count - before : count,
                                          error);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int add_sample(PerfDataReader *perf, const PerfDataRecord *record, Error *error) {
        PerfDataSample sample;

        if (!perf_fields_read_sample(&perf->header, record, &sample))
                return error_damage(error, record->offset, ": a sample does not fit its event");
        advance_clock(perf, sample.origin.time_ns);
        return sample.counters.size > 0 && (sample.origin.attribute->kernel.read_format & PERF_FORMAT_ID) &&
                               !perf_gives_records(perf->context->options)
                       ? add_samples_of_group(perf, &sample, error)
                       : add_sample_of(perf, &sample, sample.origin.attribute, sample.period, error);
}

/* At the end, perf adds a record with no time that sums up an event's losses, told of or not. */
static int add_loss(PerfDataReader *perf, const PerfDataRecord *record, const PerfOrigin *origin) {
        Cursor body = record->body;
        bool is_of_buffer = record->head.type == PERF_RECORD_LOST;

        cursor_skip(&body, is_of_buffer ? sizeof(uint64_t) : 0);
        uint64_t count = cursor_u64(&body);
        if (count == 0 || (!is_of_buffer && (record->head.misc & LOST_TO_FILTER)))
                return 0;
        if (!is_of_buffer && origin->time_ns == 0) {
                perf->summed_losses += count;
                return 0;
        }
        perf->told_losses += is_of_buffer ? count : 0;
        advance_clock(perf, origin->time_ns);
        return perf_events_add_loss(&perf->events, perf->now_ns, count);
}

static int add_record(PerfDataReader *perf, const PerfDataRecord *record, Error *error) {
        PerfOrigin origin;

        (void) perf_fields_read_origin(&perf->header, record, &origin);
        switch (record->head.type) {
        case PERF_RECORD_SAMPLE:
                perf->strays += !origin.attribute;
                return origin.attribute ? add_sample(perf, record, error) : 0;
        case PERF_RECORD_LOST:
        case PERF_RECORD_LOST_SAMPLES:
                return add_loss(perf, record, &origin);
        case PERF_RECORD_SWITCH:
        case PERF_RECORD_SWITCH_CPU_WIDE:
                if (record->head.misc & PERF_RECORD_MISC_SWITCH_OUT || !perf->has_begun)
                        return 0;
                advance_clock(perf, origin.time_ns);
                return perf_waits_end(&perf->waits, origin.tid, perf->now_ns);
        case PERF_RECORD_THROTTLE:
                perf->throttles++;
                return 0;
        default:
                return machine_apply(&perf->machine, record, (int64_t) origin.time_ns, error);
        }
}

static void warn_of_flaws(PerfDataReader *perf) {
        Warnings *warnings = &perf->context->warnings;
        const SampleStacks *stacks = &perf->stacks;

        if (perf->container.is_unfinished)
                warnings_add(warnings, "was never finished, so it lacks its last samples and its build ids. "
                                       "End `perf record` with Ctrl-C or SIGTERM, and wait for it");
        if (perf->strays > 0)
                warnings_add(warnings,
                             "has samples of events that it does not describe, which are left out: %" PRIu64,
                             perf->strays);
        if (perf->throttles > 0)
                warnings_add(warnings,
                             "lacks samples, as the kernel paused the sampling %" PRIu64
                             " times. Give `perf record` a lower -F",
                             perf->throttles);
        if (perf->step_back_ns > MAX_QUIET_STEP_BACK_NS)
                warnings_add(warnings,
                             "goes back in time by %s, so some samples count as later than they were",
                             format_span(perf->step_back_ns).text);
        if (stacks->outgrown_count * 100 > stacks->unwound_count * MIN_OUTGROWN_PERCENT)
                warnings_add(warnings,
                             "has stacks that are deeper than perf's copy of them: %" PRIu64 " of %" PRIu64
                             ". `perf record --call-graph dwarf,65528` copies the most",
                             stacks->outgrown_count, stacks->unwound_count);
}

static int end_input(PerfDataReader *perf, Error *error) {
        const ReadOptions *options = perf->context->options;

        perf->ended = true;
        int r = perf_container_finish(&perf->container, error);
        if (r < 0)
                return r;
        if (images_finish(&perf->machine.images) < 0 || jit_names_finish(&perf->machine.jit, error) < 0 ||
            (perf->summed_losses > perf->told_losses &&
             perf_events_add_loss(&perf->events, perf->now_ns, perf->summed_losses - perf->told_losses) < 0))
                return -ENOMEM;
        warn_of_flaws(perf);
        if (perf_gives_records(options))
                return 0;

        r = options->blocked ? perf_waits_end_all(&perf->waits, perf->now_ns, error) : 0;
        return r < 0 ? r
                     : perf_events_end(&perf->events,
                                       perf->container.cut_short || perf->waits.count > 0 ||
                                               options->blocked_only,
                                       error);
}

static int next(Reader *reader, Error *error, Event *ret) {
        PerfDataReader *perf = (PerfDataReader *) reader;

        while (!perf_events_take(&perf->events, ret)) {
                if (perf->ended)
                        return perf->container.cut_short && !perf->container.is_unfinished ? -ENODATA : 0;

                PerfDataRecord record = perf->first;
                int r = TAKE_GENERIC(perf->has_first, false) ? 1
                                                             : perf_order_next(&perf->order, error, &record);
                if (r >= 0)
                        r = r > 0 ? add_record(perf, &record, error) : end_input(perf, error);
                if (r >= 0)
                        r = perf_events_settle_if_due(&perf->events, error);
                if (r < 0)
                        return r;
        }
        return 1;
}

/* A pipe has told all of this by its first sample. */
static int note_recording(PerfDataReader *perf) {
        Catalog *catalog = perf->context->catalog;
        Machine *machine = &perf->machine;
        Recording recording = { .cpu_count = perf->header.cpu_count };

        ARRAY_FOREACH(attribute, &perf->header.attributes)
                machine->images.needs_rules |= (attribute->kernel.sample_type & PERF_SAMPLE_STACK_USER) != 0;
        int r = perf_kernel_is_ours(&machine->kernel);
        machine->images.has_our_vdso = r > 0;
        if (r < 0 || catalog_put_text(catalog, bytes_of_text(perf->header.host), &recording.host) < 0 ||
            catalog_put_text(catalog, bytes_of_text(BACKEND_PERF_RECORD), &recording.backend) < 0)
                return -ENOMEM;
        machine->tasks.host = recording.host;
        catalog_note_trace(catalog, &recording);
        return 0;
}

static bool gives_event(uint32_t type, const PerfOrigin *origin) {
        return type == PERF_RECORD_SAMPLE || type == PERF_RECORD_LOST ||
               (type == PERF_RECORD_LOST_SAMPLES && origin->time_ns != 0);
}

/* This may have to read the whole input, so it waits until the job needs it. */
static int begin(Reader *reader, Error *error) {
        PerfDataReader *perf = (PerfDataReader *) reader;
        PerfOrigin origin = { 0 };

        int r = perf_container_begin(&perf->container, error);
        while (r >= 0 && (r = perf_order_next(&perf->order, error, &perf->first)) > 0) {
                (void) perf_fields_read_origin(&perf->header, &perf->first, &origin);
                if (gives_event(perf->first.head.type, &origin))
                        break;
                r = add_record(perf, &perf->first, error);
        }
        if (r < 0)
                return r;
        if (r == 0 && perf->container.cut_short)
                return -ENODATA;

        perf->has_first = r > 0;
        perf->has_begun = true;
        advance_clock(perf, origin.time_ns);
        reader->span = (Span){ .start_ns = perf->now_ns, .end_ns = perf->now_ns + 1 };
        return note_recording(perf);
}

static void perf_data_free(Reader *reader) {
        PerfDataReader *perf = (PerfDataReader *) reader;

        perf_order_deinit(&perf->order);
        perf_container_deinit(&perf->container);
        perf_header_deinit(&perf->header);
        machine_deinit(&perf->machine);
        sample_stacks_deinit(&perf->stacks);
        tracepoints_deinit(&perf->tracepoints);
        perf_events_deinit(&perf->events);
        perf_waits_deinit(&perf->waits);
        id_map_deinit(&perf->counts);
        buffer_deinit(&perf->details);
        free(perf);
}
DEFINE_CLEANUP(Reader *, perf_data_free)

static int open_perf_data(ByteStream *stream, ReadContext *context, Error *error, Reader **ret) {
        Bytes head;
        int r = byte_stream_peek(stream, READER_HEAD_BYTES, error, &head);
        if (r == 0)
                r = perf_container_check(head, error);
        if (r < 0)
                return r;

        PerfDataReader *perf = malloc(sizeof *perf);
        if (!perf)
                return -ENOMEM;
        *perf = (PerfDataReader){
                .reader = { .next = next, .free = perf_data_free, .begin = begin, .span = SPAN_NONE },
                .context = context,
                .evidence = { .header = &perf->header, .written_ns = byte_stream_modified_ns(stream) },
                .container = { .source = stream, .header = &perf->header },
                .order.container = &perf->container,
                .stacks.machine = &perf->machine,
                .events = { .context = context, .is_binary = true },
                .waits.events = &perf->events,
        };
        _cleanup_(perf_data_freep) Reader *reader = &perf->reader;

        if (machine_init(&perf->machine, context, &perf->evidence) < 0)
                return -ENOMEM;
        *ret = TAKE_PTR(reader);
        return 0;
}

const InputFormat perf_data_input = { .recognises = perf_container_recognises, .open = open_perf_data };

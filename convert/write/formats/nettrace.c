/* NetTrace v6 for PerfView, dotnet-trace and ourselves, written as the events come (docs/outputs.md). */
#include <inttypes.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "common/nettrace/sample-profiler.h"
#include "common/nettrace/time-queue.h"
#include "common/nettrace/universal.h"
#include "common/store/layout.h"
#include "convert/stream/named-frames.h"
#include "convert/write/base/writer.h"
#include "convert/write/formats/announcer.h"

/* Any value but 0, which readers may take for "not set". */
#define SYNC_TIMESTAMP_NS NS_PER_SEC
/* TraceEvent keeps 8 bits of a CPU's number. */
#define FALLBACK_CPU_COUNT 256
/* Bounds how far a burst can run ahead of its samples, whatever weights an input claims. */
#define MAX_BURST_LEAD_NS (86400 * NS_PER_SEC)
/* A reader takes a heavier event for damage. */
#define MAX_EVENT_WEIGHT_NS ((uint64_t) NS_PER_DAY)
/* A row of metadata has a size of 16 bits, and needs a little room for its own numbers. */
#define MAX_DESCRIPTION_BYTES 65000

/* A thread's run of samples. dotnet-trace charges it as CPU time until it is ended, so it ends when the
 * weights of its samples are used up. */
typedef struct Burst {
        uint32_t thread;
        uint32_t cpu;
        int64_t end_ns;
        bool open;
} Burst;

typedef struct TraceWriter {
        Writer writer;
        NettraceWriter *container;
        StackEncoder *encoder;
        Announcer *announcer;
        int64_t sync_ns;
        uint32_t cpu_count;
        uint64_t period_ns;
        bool in_thread_time;
        IdMap bursts; /* by pid and tid */
        TimeQueue open_bursts;
        IdMap event_types; /* by record type; the container knows a type by its address */
        uint64_t oversized_events;
} TraceWriter;

static int begin(Writer *writer, int64_t start_ns) {
        ((TraceWriter *) writer)->sync_ns = start_ns - start_ns % NS_PER_MS;
        return 0;
}

static int64_t timestamp_of(const TraceWriter *trace, int64_t time_ns) {
        return time_ns - trace->sync_ns + SYNC_TIMESTAMP_NS;
}

/* Whether it is written as a `cpu` event. */
static bool is_tick(const Sample *sample) {
        return sample->type == VALUE_CPU || sample->type == VALUE_THREAD;
}

static int open_container(TraceWriter *trace, const Event *first) {
        const Catalog *catalog = trace->writer.catalog;
        const Recording *recording = &catalog->recording;
        char cpu_count[16], period[24], format[16];

        trace->cpu_count = recording->cpu_count > 0 ? recording->cpu_count : FALLBACK_CPU_COUNT;
        trace->period_ns = NS_PER_MS;
        if (first->kind == EVENT_SAMPLE && is_tick(&first->sample) && first->sample.value > 0)
                trace->period_ns = MIN(first->sample.value, (uint64_t) INT32_MAX);
        (void) snprintf(cpu_count, sizeof cpu_count, "%" PRIu32, trace->cpu_count);
        (void) snprintf(period, sizeof period, "%" PRIu64, trace->period_ns);
        (void) snprintf(format, sizeof format, "%d", STORE_FORMAT_VERSION);

        NettraceKeyValue keys[] = {
                { NETTRACE_KEY_CPU_COUNT, cpu_count },
                { NETTRACE_KEY_PERIOD_NS, period },
                { NETTRACE_KEY_PAGE_SIZE, catalog_text(catalog, recording->page_size) },
                { NETTRACE_KEY_FORMAT, format },
                { NETTRACE_KEY_HOST, catalog_text(catalog, recording->host) },
                { NETTRACE_KEY_BOOT_ID, catalog_text(catalog, recording->boot_id) },
                { NETTRACE_KEY_BACKEND, catalog_text(catalog, recording->backend) },
        };
        NettraceHeader header = { .sync_realtime_ns = trace->sync_ns,
                                  .sync_timestamp_ns = SYNC_TIMESTAMP_NS,
                                  .keys = keys };
        FOREACH_ARRAY(pair, keys, ELEMENTSOF(keys))
                if (*pair->value)
                        keys[header.key_count++] = *pair;

        int r = nettrace_writer_new(&header, &trace->container);
        if (r < 0)
                return r;
        r = stack_encoder_new(trace->container, &trace->encoder);
        return r < 0 ? r : announcer_new(trace->container, trace->encoder, catalog, &trace->announcer);
}

static NettraceOrigin origin_of(const TraceWriter *trace, uint32_t thread_id, uint32_t cpu, int64_t time_ns) {
        const Catalog *catalog = trace->writer.catalog;
        const Thread *thread = catalog_thread(catalog, thread_id);
        return (NettraceOrigin){
                .timestamp_ns = timestamp_of(trace, time_ns),
                .pid = catalog_process(catalog, thread->process)->pid,
                .tid = thread->tid,
                .thread_name = catalog_text(catalog, thread->name),
                /* TraceEvent crashes on a CPU beyond the count, which a later input may have. */
                .cpu = cpu % trace->cpu_count,
        };
}

static int end_bursts(TraceWriter *trace, int64_t until_ns) {
        int r = 0;
        while (r == 0 && time_queue_is_due(&trace->open_bursts, until_ns)) {
                TimeQueueEntry entry = time_queue_pop(&trace->open_bursts);
                Burst *burst = entry.item;

                burst->open = burst->end_ns > entry.time_ns;
                if (burst->open)
                        r = time_queue_push(&trace->open_bursts, burst->end_ns, burst);
                else {
                        NettraceOrigin origin = origin_of(trace, burst->thread, burst->cpu, burst->end_ns);
                        r = sample_profiler_write(trace->container, &origin, SAMPLE_PROFILER_EXTERNAL);
                }
        }
        return r;
}

static int extend_burst(TraceWriter *trace, const NettraceOrigin *origin, const Event *event) {
        uint64_t key = (uint64_t) origin->pid << 32 | origin->tid;
        Burst *burst = id_map_get(&trace->bursts, key);
        if (!burst) {
                _cleanup_free_ Burst *fresh = calloc(1, sizeof *fresh);
                if (!fresh || id_map_put(&trace->bursts, key, fresh) < 0)
                        return -ENOMEM;
                burst = TAKE_PTR(fresh);
        }

        bool was_open = burst->open;
        int64_t start_ns = was_open ? MIN(burst->end_ns, event->time_ns + MAX_BURST_LEAD_NS) : event->time_ns;
        *burst = (Burst){ .thread = event->sample.thread,
                          .cpu = event->sample.cpu,
                          .end_ns = start_ns + (int64_t) sample_total(&event->sample),
                          .open = true };
        return was_open ? 0 : time_queue_push(&trace->open_bursts, burst->end_ns, burst);
}

static bool is_too_deep(Stack stack) {
        return stack.depth + (stack.end == STACK_CUT) > NETTRACE_MAX_FRAMES;
}

static int check_sample(const TraceWriter *trace, const Sample *sample, Error *error) {
        const Catalog *catalog = trace->writer.catalog;

        if (catalog_value_type(catalog, sample->type)->replaces_time)
                return error_set(
                        error, -EOPNOTSUPP,
                        "nettrace holds only time, and the input counts %.64s. Use --format speedscope, "
                        "pprof or folded.",
                        writer_unit(&trace->writer));
        if (value_type_is_time(sample->type) && sample_total(sample) > MAX_EVENT_WEIGHT_NS)
                return error_set(
                        error, -EOPNOTSUPP,
                        "nettrace holds no sample of over a day, and the input has one. Use another format.");
        if (is_too_deep(catalog_stack(catalog, sample->stack)))
                return error_set(
                        error, -EOPNOTSUPP,
                        "nettrace holds no stack of over %d frames, and the input has one. Use another "
                        "format.",
                        NETTRACE_MAX_FRAMES);
        return 0;
}

/* Tells a reader what the next `cpu` event stands for, where that has changed. */
static int write_meaning(TraceWriter *trace, NettraceOrigin origin, const Sample *sample) {
        int r = 0;

        origin.frame_count = 0;
        if (trace->in_thread_time != (sample->type == VALUE_THREAD)) {
                trace->in_thread_time = !trace->in_thread_time;
                r = nettraced_write_thread_time(trace->container, &origin, trace->in_thread_time);
        }
        if (r < 0 || sample->value == trace->period_ns)
                return r;
        trace->period_ns = sample->value;
        return nettraced_write_sampling_period(trace->container, &origin, sample->value);
}

/* For the events whose readers add the leaf that tells the kind of time. Returns its name, or "". */
static const char *drop_time_leaf(const Catalog *catalog, Stack stack, NettraceOrigin *origin) {
        const char *leaf = stack.depth > 0 ? location_time_leaf(catalog, stack.locations[0]) : NULL;

        if (!leaf)
                return "";
        origin->frames++;
        origin->frame_count--;
        return leaf;
}

static int write_sample(TraceWriter *trace, const Event *event, Error *error) {
        const Catalog *catalog = trace->writer.catalog;
        const Sample *sample = &event->sample;
        NettraceOrigin origin = origin_of(trace, sample->thread, sample->cpu, event->time_ns);
        Stack stack = catalog_stack(catalog, sample->stack);

        int r = check_sample(trace, sample, error);
        if (r < 0)
                return r;
        r = announcer_prepare(trace->announcer, catalog_thread(catalog, sample->thread)->process,
                              sample->stack, &origin);
        if (r < 0)
                return r;

        if (!value_type_is_time(sample->type)) {
                const ValueType type = writer_value_type(&trace->writer);
                return stack_encoder_add_value(trace->encoder, &origin, &type, sample_total(sample));
        }
        if (sample->type == VALUE_BLOCKED) {
                (void) drop_time_leaf(catalog, stack, &origin);
                return universal_write_cswitch(trace->container, &origin, sample_total(sample));
        }
        r = write_meaning(trace, origin, sample)
                    ?: universal_write_cpu(trace->container, &origin, sample->count);
        if (r < 0)
                return r;

        bool external = streq(drop_time_leaf(catalog, stack, &origin), LEAF_UNMANAGED_CODE_TIME);
        /* dotnet-trace charges nothing to a sample at the very start. */
        origin.timestamp_ns = MAX(origin.timestamp_ns, SYNC_TIMESTAMP_NS + 1);
        r = sample_profiler_write(trace->container, &origin,
                                  external ? SAMPLE_PROFILER_EXTERNAL : SAMPLE_PROFILER_MANAGED);
        return r < 0 ? r : extend_burst(trace, &origin, event);
}

static NettraceEventType *provide_event_type(TraceWriter *trace, uint32_t record_type) {
        NettraceEventType *type = id_map_get(&trace->event_types, record_type) ?: malloc(sizeof *type);
        if (type && id_map_put(&trace->event_types, record_type, type) < 0)
                free(TAKE_PTR(type));
        return type;
}

static int write_record(TraceWriter *trace, const Event *event) {
        const Catalog *catalog = trace->writer.catalog;
        const Record *record = &event->record;
        const RecordType *known = catalog_record_type(catalog, record->type);
        const uint8_t items[] = { NETTRACE_METADATA_VERSION, (uint8_t) MIN(known->version, UINT8_MAX),
                                  NETTRACE_METADATA_OPCODE, known->opcode };
        NettraceOrigin origin = origin_of(trace, record->thread, 0, event->time_ns);
        Stack stack = catalog_stack(catalog, record->stack);
        NettraceEventType *type = provide_event_type(trace, record->type);
        if (!type)
                return -ENOMEM;

        /* The catalog's texts move as it grows. */
        *type = (NettraceEventType){ .provider = catalog_text(catalog, known->provider),
                                     .id = known->id,
                                     .name = catalog_text(catalog, known->name),
                                     .encoded_fields = catalog_bytes(catalog, known->fields),
                                     .encoded_items = { items, known->opcode != 0 ? sizeof items
                                                                                  : sizeof items / 2 } };
        if (record->payload.size > NETTRACE_MAX_PAYLOAD_BYTES || is_too_deep(stack) ||
            strlen(type->provider) + strlen(type->name) + type->encoded_fields.size > MAX_DESCRIPTION_BYTES) {
                trace->oversized_events++;
                return 0;
        }

        trace->writer.has_emitted = true;
        int r = announcer_prepare(trace->announcer, catalog_thread(catalog, record->thread)->process,
                                  record->stack, &origin);
        if (r < 0)
                return r;
        return nettrace_writer_add(trace->container, type, &origin, record->payload);
}

static int write_loss(TraceWriter *trace, const Event *event) {
        NettracedLoss loss = { .reason = catalog_bytes(trace->writer.catalog, event->loss.reason),
                               .samples = event->loss.samples,
                               .other_records = event->loss.other_records,
                               .duration_ns = (uint64_t) event->loss.duration_ns };
        return nettraced_write_loss(trace->container,
                                    &(NettraceOrigin){ .timestamp_ns = timestamp_of(trace, event->time_ns) },
                                    &loss);
}

static int add(Writer *writer, const Event *event, Error *error) {
        TraceWriter *trace = (TraceWriter *) writer;

        int r = trace->container ? 0 : open_container(trace, event);
        if (r < 0)
                return r;
        r = end_bursts(trace, event->time_ns - 1);
        if (r < 0)
                return r;
        r = event->kind == EVENT_SAMPLE   ? write_sample(trace, event, error)
            : event->kind == EVENT_RECORD ? write_record(trace, event)
                                          : write_loss(trace, event);
        if (r < 0 || nettrace_writer_pending_bytes(trace->container) < OUTPUT_BATCH_BYTES)
                return r;

        r = nettrace_writer_flush(trace->container, &writer->output.pending);
        return r < 0 ? r : output_flush(&writer->output, error);
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        TraceWriter *trace = (TraceWriter *) writer;
        int64_t end_ns = timestamp_of(trace, window.end_ns);

        if (trace->oversized_events > 0)
                warnings_add(writer->warnings,
                             "%" PRIu64 " events are left out, being bigger than TraceEvent can read. "
                             "`tracectl events` lists them.",
                             trace->oversized_events);
        int r = end_bursts(trace, INT64_MAX);
        if (r < 0)
                return r;
        r = announcer_finish(trace->announcer, end_ns);
        if (r < 0)
                return r;
        return nettrace_writer_finish(trace->container, end_ns, &writer->output.pending);
}

static void deinit(Writer *writer) {
        TraceWriter *trace = (TraceWriter *) writer;

        announcer_free(trace->announcer);
        stack_encoder_free(trace->encoder);
        nettrace_writer_free(trace->container);
        ID_MAP_FOREACH(entry, &trace->bursts)
                free(entry->pointer);
        id_map_deinit(&trace->bursts);
        ID_MAP_FOREACH(entry, &trace->event_types)
                free(entry->pointer);
        id_map_deinit(&trace->event_types);
        time_queue_deinit(&trace->open_bursts);
}

const WriterType nettrace_writer = { .size_bytes = sizeof(TraceWriter),
                                     .begin = begin,
                                     .add = add,
                                     .finish = finish,
                                     .deinit = deinit,
                                     .takes_emitted = true };

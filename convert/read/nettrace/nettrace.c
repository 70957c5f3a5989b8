/* NetTrace v6 with the Universal providers: chunks, exports, and the traces of other Linux recorders. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/nettrace/dotnet-thread-pool.h"
#include "common/nettrace/event-choices.h"
#include "common/nettrace/gc-pauses.h"
#include "common/nettrace/heap-events.h"
#include "common/nettrace/reader.h"
#include "common/nettrace/sample-profiler.h"
#include "common/nettrace/stack-codec.h"
#include "common/nettrace/time-queue.h"
#include "common/store/layout.h"
#include "common/store/levels.h"
#include "convert/payload/summed-events.h"
#include "convert/read/bytes/reader.h"
#include "convert/read/nettrace/address-spaces.h"
#include "convert/read/nettrace/pool-records.h"
#include "convert/stream/named-frames.h"

/* No sampler charges more to one event, and the bound keeps sums of times and weights from overflowing. */
#define MAX_WEIGHT_NS ((uint64_t) (86400 * NS_PER_SEC))
#define MAX_VALUE (UINT64_C(1) << 60)
/* Every size of page is a multiple of it. */
#define MIN_PAGE_BYTES 4096
/* A thread has one at a time. */
#define MAX_OPEN_WAITS 1000000

typedef struct TraceReader {
        Reader reader;
        NettraceReader *container;
        ReadContext *context;
        Catalog *catalog;
        AddressSpaces *spaces;
        IdMap mapping_metadata; /* the input's id to a text */
        IdMap blocked_stacks;   /* a stack to the same under BLOCKED_TIME */
        IdMap wanted_types;     /* the input's id to the catalog's, for those that --event names */
        IdMap summed_roles;     /* a record type to its SummedRole + 1 */
        IdMap level_holders;    /* the input's id to a thread + 1 */
        IdMap allocated_types;  /* the input's ids of `allocated`, while `live` is wanted */
        uint64_t period_ns;
        uint32_t host;
        int64_t last_event_ns;
        uint32_t cpu_type;              /* of `cpu` events */
        uint32_t counted_type;          /* of those, while it lacks a period */
        bool is_foreign;                /* not by our writer */
        bool lacks_period;              /* so `cpu` events count samples */
        uint32_t next_pid, next_cgroup; /* for the process event that follows */
        Event loss;                     /* one that was listed as a record counts as a loss too, next */
        bool has_ended, has_offered_heaps;
        Buffer name, made_payload;
        ARRAY(Line) lines; /* of the location that is being told */

        TimeQueue open_waits; /* of owned events */
        Event ahead;          /* read, but waits may be due before it */
        int ahead_status;
        bool has_ahead;
} TraceReader;

/* Returns 1 if it made an event of the stream. It fails the payload's cursor if that makes no sense. */
typedef int Handler(TraceReader *trace, NettraceEvent *event, Event *ret);

/* Leaves the catalog's id in the thread's memo. */
static int identify_thread(TraceReader *trace, NettraceThread *thread, AddressSpace **ret_space) {
        if (address_spaces_get(trace->spaces, thread->pid, ret_space) < 0)
                return -ENOMEM;
        if (thread->memo.tag == (*ret_space)->process_version)
                return 0;

        Thread row = { .process = (*ret_space)->process, .tid = thread->tid };
        if (catalog_put_text(trace->catalog, bytes_of_text(thread->name), &row.name) < 0 ||
            catalog_put_thread(trace->catalog, &row, &thread->memo.value) < 0)
                return -ENOMEM;
        thread->memo.tag = (*ret_space)->process_version;
        return 0;
}

/* Leaves the catalog's id in the stack's memo, too. */
static int identify_origin(TraceReader *trace, NettraceEvent *event) {
        NettraceStack *stack = event->stack;
        AddressSpace *space;

        if (identify_thread(trace, event->thread, &space) < 0)
                return -ENOMEM;
        if (stack && stack->memo.tag != space->layout_version) {
                if (address_spaces_resolve(trace->spaces, space, stack->frames, stack->frame_count,
                                           &stack->memo.value) < 0)
                        return -ENOMEM;
                stack->memo.tag = space->layout_version;
        }
        return 0;
}

static int make_sample(TraceReader *trace, NettraceEvent *event, uint32_t type, uint32_t count,
                       uint64_t value, Event *ret) {
        if (identify_origin(trace, event) < 0)
                return -ENOMEM;

        ret->kind = EVENT_SAMPLE;
        ret->sample = (Sample){
                .thread = event->thread->memo.value,
                .stack = event->stack ? event->stack->memo.value : CATALOG_NONE,
                .cpu = event->cpu,
                .type = type,
                .count = count,
                .value = value,
        };
        return 1;
}

static bool seeks_value(const ReadOptions *options) {
        return options->event_name && !options->records && !streq(options->event_name, UNIVERSAL_CPU_EVENT);
}

static int on_cpu(TraceReader *trace, NettraceEvent *event, Event *ret) {
        if (trace->context->options->records || seeks_value(trace->context->options))
                return 0;

        uint64_t count = cursor_uleb(&event->payload);
        if (count > UINT32_MAX || (__uint128_t) count * trace->period_ns > MAX_WEIGHT_NS)
                cursor_fail(&event->payload);
        if (count == 0 || event->payload.failed)
                return 0;
        if (!trace->lacks_period)
                return make_sample(trace, event, trace->cpu_type, (uint32_t) count, trace->period_ns, ret);
        if (trace->context->options->blocked_only)
                return 0;
        if (trace->counted_type == 0 &&
            catalog_put_counted(trace->catalog, bytes_of_text(UNIT_SAMPLES), false, &trace->counted_type) < 0)
                return -ENOMEM;
        return make_sample(trace, event, trace->counted_type, (uint32_t) count, 1, ret);
}

/* The event has the stack at which a thread left its CPU, and the ticks until it came back. */
static int on_cswitch(TraceReader *trace, NettraceEvent *event, Event *ret) {
        trace->catalog->recording.has_waits = true;
        if (trace->context->options->records || !trace->context->options->blocked ||
            seeks_value(trace->context->options))
                return 0;

        uint64_t blocked_ns = nettrace_reader_duration_ns(trace->container, cursor_uleb(&event->payload));
        if (blocked_ns > MAX_WEIGHT_NS)
                cursor_fail(&event->payload);
        if (blocked_ns == 0 || event->payload.failed)
                return 0;
        if (make_sample(trace, event, VALUE_BLOCKED, 1, blocked_ns, ret) < 0)
                return -ENOMEM;

        Sample *sample = &ret->sample;
        uint32_t stack = (uint32_t) id_map_get_number(&trace->blocked_stacks, sample->stack);
        if (stack == CATALOG_NONE &&
            (catalog_put_stack_with_leaf(trace->catalog, sample->stack, LEAF_BLOCKED_TIME, &stack) < 0 ||
             id_map_put_number(&trace->blocked_stacks, sample->stack, stack) < 0))
                return -ENOMEM;
        sample->stack = stack;
        return 1;
}

static int on_value_type(TraceReader *trace, NettraceEvent *event, Event *ret) {
        const ReadOptions *options = trace->context->options;
        NettracedValueType payload = nettraced_read_value_type(&event->payload);
        SampleType type = { 0 };
        uint32_t id;

        (void) id_map_remove(&trace->wanted_types, payload.id);
        if (catalog_offer_event(trace->catalog, payload.name) < 0)
                return -ENOMEM;
        if (options->memory == MEMORY_LIVE &&
            bytes_equal_text(payload.name, memory_types[MEMORY_ALLOCATED].name))
                return id_map_put_number(&trace->allocated_types, payload.id, true);
        if (!seeks_value(options) || !bytes_equal_text(payload.name, options->event_name))
                return 0;
        if (catalog_put_text(trace->catalog, payload.name, &type.name) < 0 ||
            catalog_put_text(trace->catalog, payload.unit, &type.unit) < 0 ||
            catalog_put_value_type(trace->catalog, &type, &id) < 0)
                return -ENOMEM;
        return value_type_is_time(id) ? 0 : id_map_put_number(&trace->wanted_types, payload.id, id);
}

static int on_value(TraceReader *trace, NettraceEvent *event, Event *ret) {
        uint32_t type = (uint32_t) id_map_get_number(&trace->wanted_types, cursor_uleb(&event->payload));
        uint64_t value = cursor_uleb(&event->payload);

        if (value > MAX_VALUE)
                cursor_fail(&event->payload);
        return type == 0 || event->payload.failed ? 0 : make_sample(trace, event, type, 1, value, ret);
}

/* The job makes the samples, from records. */
static int on_heap_event(TraceReader *trace, NettraceEvent *event, Event *ret) {
        (void) heap_event_decode(event->metadata->id, &event->payload);
        if (TAKE_GENERIC(trace->has_offered_heaps, true))
                return 0;
        return catalog_offer_event(trace->catalog, bytes_of_text(memory_types[MEMORY_ALLOCATED].name)) < 0 ||
                               catalog_offer_event(trace->catalog,
                                                   bytes_of_text(memory_types[MEMORY_LIVE].name)) < 0
                       ? -ENOMEM
                       : 0;
}

static int on_process_cgroup(TraceReader *trace, NettraceEvent *event, Event *ret) {
        NettracedProcessCgroup payload = nettraced_read_process_cgroup(&event->payload);

        trace->next_pid = payload.pid;
        return catalog_put_text(trace->catalog, payload.cgroup, &trace->next_cgroup) < 0 ? -ENOMEM : 0;
}

static int on_process(TraceReader *trace, NettraceEvent *event, Event *ret) {
        UniversalProcess payload =
                universal_read_process(&event->payload, event->metadata->id == UNIVERSAL_PROCESS_CREATE);
        Process process = { .pid = event->thread->pid,
                            .namespace_pid = payload.namespace_pid,
                            .host = trace->host };

        if (process.pid == trace->next_pid)
                process.cgroup = TAKE_GENERIC(trace->next_cgroup, CATALOG_NONE);
        if (catalog_put_text(trace->catalog, payload.name, &process.name) < 0)
                return -ENOMEM;
        /* The event bears the main thread. */
        if (!trace->is_foreign && !bytes_equal_text(payload.name, event->thread->name) &&
            catalog_put_text(trace->catalog, bytes_of_text(event->thread->name), &process.program) < 0)
                return -ENOMEM;
        return address_spaces_add_process(trace->spaces, &process);
}

static int on_mapping(TraceReader *trace, NettraceEvent *event, Event *ret) {
        UniversalMapping payload = universal_read_mapping(&event->payload);
        Mapping mapping = { payload.start, payload.end, payload.file_offset };

        /* one-collect gives the last byte as the end. */
        if (trace->is_foreign && mapping.end % MIN_PAGE_BYTES == MIN_PAGE_BYTES - 1 &&
            mapping.end != UINT64_MAX)
                mapping.end++;
        if (payload.metadata_id != 0)
                mapping.metadata =
                        (uint32_t) id_map_get_number(&trace->mapping_metadata, payload.metadata_id);
        if (catalog_put_text(trace->catalog, payload.file_name, &mapping.file_name) < 0)
                return -ENOMEM;
        return address_spaces_add_mapping(trace->spaces, event->thread->pid, payload.id, &mapping);
}

static int on_mapping_metadata(TraceReader *trace, NettraceEvent *event, Event *ret) {
        UniversalMappingMetadata payload = universal_read_mapping_metadata(&event->payload);
        uint32_t text;

        if (catalog_put_text(trace->catalog, payload.symbol_json, &text) < 0)
                return -ENOMEM;
        return id_map_put_number(&trace->mapping_metadata, payload.id, text);
}

static int on_symbol(TraceReader *trace, NettraceEvent *event, Event *ret) {
        if (trace->context->options->ignores_stacks)
                return 0;

        UniversalSymbol payload = universal_read_symbol(&event->payload, &trace->name);
        Symbol symbol = { .start = payload.start, .end = payload.end };

        if (trace->name.failed || catalog_put_symbol_name(trace->catalog, &payload.name, &symbol) < 0)
                return -ENOMEM;
        return address_spaces_add_symbol(trace->spaces, payload.mapping_id, &symbol);
}

static int on_location(TraceReader *trace, NettraceEvent *event, Event *ret) {
        if (trace->context->options->ignores_stacks)
                return 0;

        NettracedLocation payload = nettraced_read_location(&event->payload);
        if (payload.callers >= MAX_LOCATION_LINES - trace->lines.count)
                cursor_fail(&event->payload);
        if (event->payload.failed)
                return 0;

        SourceLine source = source_line_of_event(&payload);
        Line line;
        if (catalog_put_source_line(trace->catalog, &source, &line) < 0 ||
            ARRAY_APPEND(&trace->lines, line) < 0)
                return -ENOMEM;
        if (payload.callers > 0)
                return 0;

        const Lines whole = { .items = trace->lines.items, .count = TAKE_GENERIC(trace->lines.count, 0) };
        uint32_t lines;
        if (catalog_put_lines(trace->catalog, whole, &lines) < 0)
                return -ENOMEM;
        return address_spaces_add_lines(trace->spaces, event->thread->pid, payload.mapping_id,
                                        payload.address, lines);
}

static int on_loss(TraceReader *trace, NettraceEvent *event, Event *ret) {
        NettracedLoss payload = nettraced_read_loss(&event->payload);

        ret->kind = EVENT_LOSS;
        ret->loss = (Loss){ .host = trace->host,
                            .samples = payload.samples,
                            .other_records = payload.other_records,
                            .duration_ns = (int64_t) MIN(payload.duration_ns, MAX_WEIGHT_NS) };
        return catalog_put_text(trace->catalog, payload.reason, &ret->loss.reason) < 0 ? -ENOMEM : 1;
}

/* A holder passes for a process with no pid. */
static int on_level_holder(TraceReader *trace, NettraceEvent *event, Event *ret) {
        if (trace->context->options->memory != MEMORY_RESIDENT)
                return 0;

        LevelHolder payload = level_read_holder(&event->payload);
        Process process = { .host = trace->host };
        Thread thread = { 0 };
        uint32_t id;

        if (catalog_put_text(trace->catalog, payload.name, &process.name) < 0 ||
            catalog_put_text(trace->catalog, payload.program, &process.program) < 0 ||
            catalog_put_text(trace->catalog, payload.cgroup, &process.cgroup) < 0 ||
            catalog_put_process(trace->catalog, &process, &thread.process) < 0 ||
            catalog_put_thread(trace->catalog, &thread, &id) < 0)
                return -ENOMEM;
        return id_map_put_number(&trace->level_holders, payload.id, (uint64_t) id + 1);
}

static int make_record(TraceReader *trace, NettraceEvent *event, bool is_only_summed, Event *ret);

/* A timeline takes levels, as records of their holders. An export keeps those that need no holder. */
static int on_level(TraceReader *trace, NettraceEvent *event, Event *ret) {
        const ReadOptions *options = trace->context->options;
        bool of_resident = options->memory == MEMORY_RESIDENT;
        if (options->marks ? !(of_resident || options->blocked) : !options->emitted)
                return 0;

        Level level = level_read(&event->payload);
        uint64_t holder = id_map_get_number(&trace->level_holders, level.holder);
        (void) level_read_values(&event->payload);
        if ((level.kind == LEVEL_RESIDENT) != of_resident ||
            ((holder == 0 || !options->marks) && level.holder != LEVEL_OWN_PROCESS))
                return 0;
        if (make_record(trace, event, false, ret) < 0)
                return -ENOMEM;

        if (holder != 0)
                ret->record.thread = (uint32_t) (holder - 1);
        if (of_resident)
                trace->reader.span =
                        span_union(trace->reader.span, (Span){ event->realtime_ns, event->realtime_ns + 1 });
        return 1;
}

static int on_thread_time(TraceReader *trace, NettraceEvent *event, Event *ret) {
        trace->cpu_type = cursor_uleb(&event->payload) != 0 ? VALUE_THREAD : VALUE_CPU;
        return 0;
}

static int on_sampling_period(TraceReader *trace, NettraceEvent *event, Event *ret) {
        trace->period_ns = cursor_uleb(&event->payload);
        trace->lacks_period = false;
        return 0;
}

/* An export repeats each sample as a SampleProfiler event, which must not be counted again. */
static const struct {
        const char *provider;
        const char *name; /* NULL to match by id */
        uint32_t id;
        Handler *handle;
} handlers[] = {
        { UNIVERSAL_EVENTS_PROVIDER, UNIVERSAL_CPU_EVENT, 0, on_cpu },
        { UNIVERSAL_EVENTS_PROVIDER, UNIVERSAL_CSWITCH_EVENT, 0, on_cswitch },
        { UNIVERSAL_SYSTEM_PROVIDER, NULL, UNIVERSAL_EXISTING_PROCESS, on_process },
        { UNIVERSAL_SYSTEM_PROVIDER, NULL, UNIVERSAL_PROCESS_CREATE, on_process },
        { UNIVERSAL_SYSTEM_PROVIDER, NULL, UNIVERSAL_PROCESS_MAPPING, on_mapping },
        { UNIVERSAL_SYSTEM_PROVIDER, NULL, UNIVERSAL_PROCESS_SYMBOL, on_symbol },
        { UNIVERSAL_SYSTEM_PROVIDER, NULL, UNIVERSAL_MAPPING_METADATA, on_mapping_metadata },
        { NETTRACED_PROVIDER, NULL, NETTRACED_PROCESS_CGROUP, on_process_cgroup },
        { NETTRACED_PROVIDER, NULL, NETTRACED_LOSS, on_loss },
        { NETTRACED_PROVIDER, NULL, NETTRACED_SAMPLING_PERIOD, on_sampling_period },
        { NETTRACED_PROVIDER, NULL, NETTRACED_THREAD_TIME, on_thread_time },
        { NETTRACED_PROVIDER, NULL, NETTRACED_LOCATION, on_location },
        { NETTRACED_PROVIDER, NULL, NETTRACED_VALUE_TYPE, on_value_type },
        { NETTRACED_PROVIDER, NULL, NETTRACED_VALUE, on_value },
        { NETTRACED_PROVIDER, NULL, NETTRACED_ALLOCATION, on_heap_event },
        { NETTRACED_PROVIDER, NULL, NETTRACED_FREE, on_heap_event },
        { NETTRACED_PROVIDER, NULL, NETTRACED_HEAP, on_heap_event },
        { NETTRACED_PROVIDER, NULL, NETTRACED_LEVEL_HOLDER, on_level_holder },
        { NETTRACED_PROVIDER, NULL, NETTRACED_LEVEL, on_level },
};

/* The memo's tag is the index of the handler + 1. */
static Handler *find_handler(NettraceMetadata *metadata) {
        if (metadata->memo.tag == 0) {
                uint32_t i = 0;
                for (; i < ELEMENTSOF(handlers); i++)
                        if (streq(handlers[i].provider, metadata->provider) &&
                            (handlers[i].name ? streq(handlers[i].name, metadata->name)
                                              : handlers[i].id == metadata->id))
                                break;
                metadata->memo.tag = i + 1;
        }
        return metadata->memo.tag <= ELEMENTSOF(handlers) ? handlers[metadata->memo.tag - 1].handle : NULL;
}

static int put_record_type(TraceReader *trace, const NettraceEvent *event, uint32_t *ret_type) {
        _cleanup_(buffer_deinit) Buffer corrected = { 0 };
        const NettraceMetadata *metadata = event->metadata;
        Bytes fields = metadata->fields;
        RecordType type = { .id = metadata->id,
                            .version = event->version,
                            .opcode = event->opcode,
                            .pointer_bytes = (uint8_t) nettrace_reader_pointer_bytes(trace->container) };

        if (fields.size > 0 && streq(metadata->provider, UNIVERSAL_SYSTEM_PROVIDER)) {
                universal_correct_fields(fields, &corrected);
                fields = (Bytes){ corrected.data, corrected.size };
        }
        if (corrected.failed ||
            catalog_put_text(trace->catalog, bytes_of_text(metadata->provider), &type.provider) < 0 ||
            catalog_put_text(trace->catalog, bytes_of_text(metadata->name), &type.name) < 0 ||
            catalog_put_text(trace->catalog, fields, &type.fields) < 0)
                return -ENOMEM;
        return catalog_put_record_type(trace->catalog, &type, ret_type);
}

/* The memo's value is the latest record type + 1, which labels may make another for the next event. */
static int identify_type(TraceReader *trace, NettraceEvent *event) {
        NettraceMemo *memo = &event->metadata->memo;
        const RecordType *known =
                memo->value != 0 ? catalog_record_type(trace->catalog, memo->value - 1) : NULL;

        if (!known || known->version != event->version || known->opcode != event->opcode) {
                uint32_t type;
                if (put_record_type(trace, event, &type) < 0)
                        return -ENOMEM;
                memo->value = type + 1;
        }
        return 0;
}

/* It also puts the types that --event could name into the catalog, where the job finds its choices. */
static int is_summed(TraceReader *trace, NettraceEvent *event, Handler *handle) {
        const char *name = trace->context->options->summed_name;

        if ((name || !handle) && identify_type(trace, event) < 0)
                return -ENOMEM;
        if (!name)
                return false;

        uint32_t type = event->metadata->memo.value - 1;
        int role = (int) id_map_get_number(&trace->summed_roles, type) - 1;
        if (role < 0) {
                role = summed_role_of_type(trace->catalog, catalog_record_type(trace->catalog, type), name);
                if (role < 0 || id_map_put_number(&trace->summed_roles, type, (uint64_t) role + 1) < 0)
                        return -ENOMEM;
        }
        return role != SUMMED_NOT;
}

static int make_record(TraceReader *trace, NettraceEvent *event, bool is_only_summed, Event *ret) {
        if (identify_type(trace, event) < 0 || identify_origin(trace, event) < 0)
                return -ENOMEM;

        ret->kind = EVENT_RECORD;
        ret->record = (Record){ event->thread->memo.value,
                                event->metadata->memo.value - 1,
                                { event->payload.data, event->payload.size },
                                event->stack ? event->stack->memo.value : CATALOG_NONE,
                                is_only_summed };
        return 1;
}

static bool wants_record(const TraceReader *trace, const NettraceEvent *event, Handler *handle) {
        const ReadOptions *options = trace->context->options;
        const char *provider = event->metadata->provider;

        if (options->marks && !handle)
                return gc_pauses_take(provider, event->metadata->id) ||
                       (event->metadata->id == NETTRACED_MARK && streq(provider, NETTRACED_PROVIDER));
        return options->records ||
               (options->emitted && !handle && !streq(provider, UNIVERSAL_SYSTEM_PROVIDER) &&
                !streq(provider, SAMPLE_PROFILER_PROVIDER));
}

/* For `live`, the job must also hear of the allocations that no free can follow. */
static bool is_of_wanted_heap(const TraceReader *trace, const NettraceEvent *event, Handler *handle) {
        MemoryKind kind = trace->context->options->memory;
        Cursor payload = cursor_make(event->payload.data, event->payload.size, 0);

        if (handle == on_value)
                return id_map_get_number(&trace->allocated_types, cursor_uleb(&payload));
        return handle == on_heap_event &&
               (kind == MEMORY_LIVE ||
                (kind == MEMORY_ALLOCATED && event->metadata->id == NETTRACED_ALLOCATION));
}

static int make_pool_record(TraceReader *trace, NettraceEvent *event, Event *ret) {
        const NettraceMetadata *metadata = event->metadata;
        Buffer *payload = &trace->made_payload;
        bool is_counter =
                trace->context->options->blocked && dotnet_is_counter(metadata->provider, metadata->name);
        if (!is_counter && !dotnet_is_pool_adjustment(metadata->provider, metadata->id))
                return 0;

        int id = pool_record_make(is_counter, event->payload, payload);
        if (id <= 0)
                return id;

        RecordType type = { .id = (uint32_t) id };
        if (make_record(trace, event, false, ret) < 0 ||
            catalog_put_text(trace->catalog, bytes_of_text(NETTRACED_PROVIDER), &type.provider) < 0 ||
            catalog_put_record_type(trace->catalog, &type, &ret->record.type) < 0)
                return -ENOMEM;
        ret->record.payload = (Bytes){ payload->data, payload->size };
        return 1;
}

/* Returns 1 if it made a record, in place of what the handler may have made. */
static int add_record(TraceReader *trace, NettraceEvent *event, Handler *handle, Event *ret) {
        bool is_wanted = wants_record(trace, event, handle);

        int r = is_wanted || is_of_wanted_heap(trace, event, handle) ? 1 : is_summed(trace, event, handle);
        if (r == 0 && trace->is_foreign && trace->context->options->marks)
                return make_pool_record(trace, event, ret);
        if (r <= 0)
                return r;
        if (handle == on_loss)
                trace->loss = (Event){ .kind = EVENT_LOSS, .time_ns = event->realtime_ns, .loss = ret->loss };
        return make_record(trace, event, !is_wanted, ret);
}

static void warn_at_end(TraceReader *trace) {
        uint64_t lost = nettrace_reader_lost(trace->container);

        if (lost > 0)
                warnings_add(&trace->context->warnings,
                             "lacks %" PRIu64 " event%s that its recorder dropped, so totals may be too low. "
                             "Record fewer events, or with a larger buffer",
                             lost, lost == 1 ? "" : "s");
}

/* one-collect stamps a wait with its start. Our writers, and the stream, use its end. */
static bool is_stamped_early(const TraceReader *trace, const Event *event) {
        return trace->is_foreign && event->kind == EVENT_SAMPLE && event->sample.type == VALUE_BLOCKED;
}

/* A mark has no part in the trace's span, nor a stack by which --focus could leave it out. */
static void stamp(TraceReader *trace, int64_t time_ns, Event *event) {
        event->time_ns = time_ns + (is_stamped_early(trace, event) ? (int64_t) event->sample.value : 0);
        if (event->kind == EVENT_RECORD && trace->context->options->marks &&
            !trace->context->options->summed_name && !event->record.is_only_summed)
                event->record.stack = CATALOG_NONE;
        else
                trace->reader.span =
                        span_union(trace->reader.span, (Span){ event->time_ns, event->time_ns + 1 });
}

/* The daemon writes the waits that are open as it closes a chunk, which a crash kept it from. */
static int lose_open_waits(TraceReader *trace, Event *ret) {
        Span span = trace->reader.span;

        if (trace->is_foreign || !trace->context->options->blocked || span.end_ns <= span.start_ns ||
            nettrace_reader_ends_in_sequence_point(trace->container))
                return 0;
        *ret = (Event){ .kind = EVENT_LOSS,
                        .time_ns = span.end_ns - 1,
                        .loss = { .host = trace->host, .duration_ns = span.end_ns - 1 - span.start_ns } };
        return catalog_put_text(trace->catalog, bytes_of_text(OPEN_WAITS_LOSS), &ret->loss.reason) < 0
                       ? -ENOMEM
                       : 1;
}

static int read_event(TraceReader *trace, Error *error, Event *ret) {
        Reader *reader = &trace->reader;
        NettraceEvent event;
        int r;

        if (trace->loss.kind == EVENT_LOSS) {
                *ret = TAKE_STRUCT(trace->loss);
                return 1;
        }
        if (trace->has_ended)
                return 0;
        while ((r = nettrace_reader_next(trace->container, error, &event)) > 0) {
                Handler *handle = find_handler(event.metadata);
                trace->last_event_ns = event.realtime_ns;
                r = handle ? handle(trace, &event, ret) : 0;
                if (event.payload.failed)
                        return nettrace_damage(error, event.payload.origin,
                                               "an event's payload is incomplete or impossible");
                if (r >= 0)
                        r = add_record(trace, &event, handle, ret) ?: r;
                if (r > 0)
                        stamp(trace, event.realtime_ns, ret);
                if (r != 0)
                        return r;
        }
        if (r == 0 || r == -ENODATA)
                warn_at_end(trace);

        /* An export's last burst may end after its window, and pushes the sequence point along. */
        int64_t sequence_point_ns = nettrace_reader_sequence_point_ns(trace->container);
        if (sequence_point_ns > trace->last_event_ns)
                reader->span.end_ns = MAX(reader->span.end_ns, sequence_point_ns);
        trace->has_ended = r == 0;
        return r ?: lose_open_waits(trace, ret);
}

static int hold_wait(TraceReader *trace, const Event *wait, Error *error) {
        if (trace->open_waits.heap.count == MAX_OPEN_WAITS)
                return error_set(error, -EBADMSG, "has over %d waits at one time, which is the limit",
                                 MAX_OPEN_WAITS);

        _cleanup_free_ Event *copy = malloc(sizeof *copy);
        if (!copy || time_queue_push(&trace->open_waits, wait->time_ns, copy) < 0)
                return -ENOMEM;
        *TAKE_PTR(copy) = *wait;
        return 0;
}

/* A wait that was stamped early is held until the trace has got to its end. */
static int next_in_order(TraceReader *trace, Error *error, Event *ret) {
        for (;;) {
                int64_t now_ns = trace->ahead_status > 0 ? trace->last_event_ns : INT64_MAX;
                if (trace->has_ahead && time_queue_is_due(&trace->open_waits, now_ns)) {
                        _cleanup_free_ Event *wait = time_queue_pop(&trace->open_waits).item;
                        *ret = *wait;
                        return 1;
                }
                if (TAKE_GENERIC(trace->has_ahead, false)) {
                        *ret = trace->ahead;
                        if (trace->ahead_status <= 0 || !is_stamped_early(trace, ret))
                                return trace->ahead_status;
                        int r = hold_wait(trace, ret, error);
                        if (r < 0)
                                return r;
                }
                trace->ahead_status = read_event(trace, error, &trace->ahead);
                trace->has_ahead = true;
        }
}

static int next(Reader *reader, Error *error, Event *ret) {
        TraceReader *trace = (TraceReader *) reader;
        const ReadOptions *options = trace->context->options;

        trace->catalog->recording.seeks_value |= seeks_value(options);
        if (trace->lacks_period && options->blocked && !options->blocked_only)
                return error_set(
                        error, -EDOM,
                        "states no sampling period, so its samples can't be added to blocked time. Use "
                        "--time blocked or --time cpu");
        return trace->is_foreign ? next_in_order(trace, error, ret) : read_event(trace, error, ret);
}

static void trace_reader_free(Reader *reader) {
        TraceReader *trace = (TraceReader *) reader;
        ARRAY_FOREACH(entry, &trace->open_waits.heap)
                free(entry->item);
        time_queue_deinit(&trace->open_waits);
        buffer_deinit(&trace->name);
        buffer_deinit(&trace->made_payload);
        ARRAY_DEINIT(&trace->lines);
        nettrace_reader_free(trace->container);
        address_spaces_free(trace->spaces);
        id_map_deinit(&trace->mapping_metadata);
        id_map_deinit(&trace->blocked_stacks);
        id_map_deinit(&trace->wanted_types);
        id_map_deinit(&trace->allocated_types);
        id_map_deinit(&trace->level_holders);
        id_map_deinit(&trace->summed_roles);
        free(trace);
}
DEFINE_CLEANUP(Reader *, trace_reader_free)

static uint64_t number_of_key(const TraceReader *trace, const char *key, uint64_t fallback) {
        const char *text = nettrace_reader_key(trace->container, key);
        uint64_t number;
        return text && parse_unsigned(text, 1, INT32_MAX, &number) == 0 ? number : fallback;
}

static int text_of_key(const TraceReader *trace, const char *key, uint32_t *ret_text) {
        const char *text = nettrace_reader_key(trace->container, key);
        return catalog_put_text(trace->catalog, bytes_of_text(text ? text : ""), ret_text);
}

static int read_keys(TraceReader *trace, Error *error) {
        const char *format = nettrace_reader_key(trace->container, NETTRACE_KEY_FORMAT);
        if (format && number_of_key(trace, NETTRACE_KEY_FORMAT, UINT64_MAX) > STORE_FORMAT_VERSION)
                return error_set(error, -EPROTONOSUPPORT,
                                 "is in store format %.20s, and only format %d is read. Upgrade nettraced",
                                 format, STORE_FORMAT_VERSION);
        trace->is_foreign = !format;
        trace->reader.lives = trace->is_foreign                                 ? LIFE_IS_TOLD
                              : number_of_key(trace, NETTRACE_KEY_GC_EVENTS, 0) ? LIFE_BY_ANY_EVENT
                                                                                : LIFE_BY_GC_EVENTS;
        /* An export may start with a sample that weighs nothing. From other writers, 0 means unknown. */
        trace->period_ns = number_of_key(trace, NETTRACE_KEY_PERIOD_NS, 0);
        trace->lacks_period = trace->is_foreign && trace->period_ns == 0;

        Recording recording = { .cpu_count = (uint32_t) number_of_key(trace, NETTRACE_KEY_CPU_COUNT, 0),
                                .recorded = (uint32_t) number_of_key(trace, NETTRACE_KEY_RECORDED, 0) };
        if (text_of_key(trace, NETTRACE_KEY_HOST, &recording.host) < 0 ||
            text_of_key(trace, NETTRACE_KEY_BOOT_ID, &recording.boot_id) < 0 ||
            text_of_key(trace, NETTRACE_KEY_BACKEND, &recording.backend) < 0 ||
            text_of_key(trace, NETTRACE_KEY_EVENTS, &trace->reader.event_choices) < 0 ||
            text_of_key(trace, NETTRACE_KEY_PAGE_SIZE, &recording.page_size) < 0)
                return -ENOMEM;
        trace->host = recording.host;
        catalog_note_trace(trace->catalog, &recording);
        return 0;
}

static int read_stream(void *stream, size_t size, Error *error, Bytes *ret) {
        int r = byte_stream_peek(stream, size, error, ret);
        if (r < 0)
                return r;
        ret->size = MIN(ret->size, size);
        byte_stream_skip(stream, ret->size);
        return 0;
}

static int open_nettrace(ByteStream *stream, ReadContext *context, Error *error, Reader **ret) {
        Catalog *catalog = context->catalog;
        TraceReader *trace = malloc(sizeof *trace);
        if (!trace)
                return -ENOMEM;
        *trace = (TraceReader){ .reader = { next, trace_reader_free },
                                .context = context,
                                .catalog = catalog };
        _cleanup_(trace_reader_freep) Reader *reader = &trace->reader;

        int r = nettrace_reader_new(read_stream, stream, stream->offset, error, &trace->container);
        if (r < 0)
                return r;
        r = read_keys(trace, error);
        if (r < 0)
                return r;
        if (context->options->ignores_stacks)
                nettrace_reader_skip_stacks(trace->container);
        r = address_spaces_new(catalog, &trace->spaces);
        if (r < 0)
                return r;

        reader->span.start_ns = reader->span.end_ns = nettrace_reader_start_ns(trace->container);
        *ret = TAKE_PTR(reader);
        return 0;
}

/* Versions 4 and 5 have the same magic, and no zeros after it. */
static bool recognises(Bytes head) {
        static const char start[] = NETTRACE_MAGIC "\0\0\0\0";
        return memcmp(head.data, start, MIN(head.size, sizeof start - 1)) == 0;
}

const InputFormat nettrace_input = { recognises, open_nettrace };

/* NetTrace with the Universal providers: chunks, exports, and the traces of other Linux recorders. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/nettrace/reader.h"
#include "common/nettrace/universal.h"
#include "common/store/layout.h"
#include "convert/read/address-spaces.h"
#include "convert/read/reader.h"

/* What TraceEvent takes every sample to weigh. */
#define DEFAULT_PERIOD_NS NS_PER_MS
/* No sampler charges more to one event, and the bound keeps sums of times and weights from overflowing. */
#define MAX_WEIGHT_NS ((uint64_t) (86400 * NS_PER_SEC))

typedef struct TraceReader {
        Reader reader;
        NettraceReader *container;
        Catalog *catalog;
        AddressSpaces *spaces;
        IdMap mapping_metadata; /* the input's id to a text */
        uint64_t period_ns;
        uint32_t next_pid, next_cgroup; /* for the process event that follows */
} TraceReader;

/* Returns 1 if it made an event of the stream. It fails the payload's cursor if that makes no sense. */
typedef int Handler(TraceReader *trace, NettraceEvent *event, Event *ret);

static int identify_thread(TraceReader *trace, const AddressSpace *space, NettraceThread *thread) {
        Thread row = { .process = space->process, .tid = thread->tid };
        if (catalog_put_text(trace->catalog, bytes_of_text(thread->name), &row.name) < 0 ||
            catalog_put_thread(trace->catalog, &row, &thread->memo.value) < 0)
                return -ENOMEM;
        thread->memo.tag = space->process_version;
        return 0;
}

static int on_cpu(TraceReader *trace, NettraceEvent *event, Event *ret) {
        NettraceThread *thread = event->thread;
        NettraceStack *stack = event->stack;
        AddressSpace *space;

        uint64_t count = cursor_uleb(&event->payload);
        if (count > UINT32_MAX || (__uint128_t) count * trace->period_ns > MAX_WEIGHT_NS)
                cursor_fail(&event->payload);
        if (count == 0 || event->payload.failed)
                return 0;

        if (address_spaces_get(trace->spaces, thread->pid, &space) < 0 ||
            (thread->memo.tag != space->process_version && identify_thread(trace, space, thread) < 0))
                return -ENOMEM;
        if (stack && stack->memo.tag != space->layout_version) {
                if (address_spaces_resolve(trace->spaces, space, stack->frames, stack->frame_count,
                                           &stack->memo.value) < 0)
                        return -ENOMEM;
                stack->memo.tag = space->layout_version;
        }

        ret->kind = EVENT_SAMPLE;
        ret->sample = (Sample){
                .thread = thread->memo.value,
                .stack = stack ? stack->memo.value : CATALOG_NONE,
                .cpu = event->cpu,
                .count = (uint32_t) count,
                .period_ns = trace->period_ns,
        };
        return 1;
}

static int on_process_cgroup(TraceReader *trace, NettraceEvent *event, Event *ret) {
        NettracedProcessCgroup payload = nettraced_read_process_cgroup(&event->payload);

        trace->next_pid = payload.pid;
        return catalog_put_text(trace->catalog, payload.cgroup, &trace->next_cgroup) < 0 ? -ENOMEM : 0;
}

static int on_process(TraceReader *trace, NettraceEvent *event, Event *ret) {
        UniversalProcess payload =
                universal_read_process(&event->payload, event->metadata->id == UNIVERSAL_PROCESS_CREATE);
        Process process = { .pid = event->thread->pid, .namespace_pid = payload.namespace_pid };

        if (process.pid == trace->next_pid)
                process.cgroup = TAKE_GENERIC(trace->next_cgroup, CATALOG_NONE);
        if (catalog_put_text(trace->catalog, payload.name, &process.name) < 0)
                return -ENOMEM;
        return address_spaces_add_process(trace->spaces, &process);
}

static int on_mapping(TraceReader *trace, NettraceEvent *event, Event *ret) {
        UniversalMapping payload = universal_read_mapping(&event->payload);
        Mapping mapping = { payload.start, payload.end, payload.file_offset };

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
        UniversalSymbol payload = universal_read_symbol(&event->payload);
        uint32_t name;

        if (catalog_put_text(trace->catalog, payload.name, &name) < 0)
                return -ENOMEM;
        return address_spaces_add_symbol(trace->spaces, payload.mapping_id,
                                         &(Symbol){ payload.start, payload.end, name });
}

static int on_loss(TraceReader *trace, NettraceEvent *event, Event *ret) {
        NettracedLoss payload = nettraced_read_loss(&event->payload);

        ret->kind = EVENT_LOSS;
        ret->loss = (Loss){ .samples = payload.samples,
                            .other_records = payload.other_records,
                            .duration_ns = (int64_t) MIN(payload.duration_ns, MAX_WEIGHT_NS) };
        return catalog_put_text(trace->catalog, payload.reason, &ret->loss.reason) < 0 ? -ENOMEM : 1;
}

static int on_sampling_period(TraceReader *trace, NettraceEvent *event, Event *ret) {
        trace->period_ns = cursor_uleb(&event->payload);
        if (trace->period_ns == 0)
                cursor_fail(&event->payload);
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
        { UNIVERSAL_SYSTEM_PROVIDER, NULL, UNIVERSAL_EXISTING_PROCESS, on_process },
        { UNIVERSAL_SYSTEM_PROVIDER, NULL, UNIVERSAL_PROCESS_CREATE, on_process },
        { UNIVERSAL_SYSTEM_PROVIDER, NULL, UNIVERSAL_PROCESS_MAPPING, on_mapping },
        { UNIVERSAL_SYSTEM_PROVIDER, NULL, UNIVERSAL_PROCESS_SYMBOL, on_symbol },
        { UNIVERSAL_SYSTEM_PROVIDER, NULL, UNIVERSAL_MAPPING_METADATA, on_mapping_metadata },
        { NETTRACED_PROVIDER, NULL, NETTRACED_PROCESS_CGROUP, on_process_cgroup },
        { NETTRACED_PROVIDER, NULL, NETTRACED_LOSS, on_loss },
        { NETTRACED_PROVIDER, NULL, NETTRACED_SAMPLING_PERIOD, on_sampling_period },
};

static Handler *find_handler(NettraceMetadata *metadata) {
        if (metadata->memo.tag == 0) {
                uint32_t i = 0;
                for (; i < ELEMENTSOF(handlers); i++)
                        if (streq(handlers[i].provider, metadata->provider) &&
                            (handlers[i].name ? streq(handlers[i].name, metadata->name)
                                              : handlers[i].id == metadata->id))
                                break;
                metadata->memo = (NettraceMemo){ 1, i };
        }
        return metadata->memo.value < ELEMENTSOF(handlers) ? handlers[metadata->memo.value].handle : NULL;
}

static int next(Reader *reader, Error *error, Event *ret) {
        TraceReader *trace = (TraceReader *) reader;
        NettraceEvent event;
        int r;

        while ((r = nettrace_reader_next(trace->container, error, &event)) > 0) {
                Handler *handle = find_handler(event.metadata);
                r = handle ? handle(trace, &event, ret) : 0;
                if (event.payload.failed)
                        return nettrace_damage(error, event.payload.origin,
                                               "an event's payload is incomplete or impossible");
                if (r > 0) {
                        ret->time_ns = event.realtime_ns;
                        reader->span = span_union(reader->span, (Span){ ret->time_ns, ret->time_ns + 1 });
                }
                if (r != 0)
                        return r;
        }
        reader->span.end_ns = MAX(reader->span.end_ns, nettrace_reader_sequence_point_ns(trace->container));
        return r;
}

static void trace_reader_free(Reader *reader) {
        TraceReader *trace = (TraceReader *) reader;
        nettrace_reader_free(trace->container);
        address_spaces_free(trace->spaces);
        id_map_deinit(&trace->mapping_metadata);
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
        trace->period_ns = number_of_key(trace, NETTRACE_KEY_PERIOD_NS, DEFAULT_PERIOD_NS);

        Recording *recording = &trace->catalog->recording;
        if (recording->known)
                return 0;
        recording->known = true;
        recording->cpu_count = (uint32_t) number_of_key(trace, NETTRACE_KEY_CPU_COUNT, 0);
        if (text_of_key(trace, NETTRACE_KEY_HOST, &recording->host) < 0 ||
            text_of_key(trace, NETTRACE_KEY_BOOT_ID, &recording->boot_id) < 0 ||
            text_of_key(trace, NETTRACE_KEY_BACKEND, &recording->backend) < 0 ||
            text_of_key(trace, NETTRACE_KEY_PAGE_SIZE, &recording->page_size) < 0)
                return -ENOMEM;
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
        *trace = (TraceReader){ .reader = { next, trace_reader_free }, .catalog = catalog };
        _cleanup_(trace_reader_freep) Reader *reader = &trace->reader;

        int r = nettrace_reader_new(read_stream, stream, stream->offset, error, &trace->container);
        if (r < 0 || (r = read_keys(trace, error)) < 0 ||
            (r = address_spaces_new(catalog, &trace->spaces)) < 0)
                return r;

        reader->span.start_ns = reader->span.end_ns = nettrace_reader_start_ns(trace->container);
        *ret = TAKE_PTR(reader);
        return 0;
}

static bool recognises(Bytes head) {
        return memcmp(head.data, NETTRACE_MAGIC, MIN(head.size, strlen(NETTRACE_MAGIC))) == 0;
}

const InputFormat nettrace_input = { recognises, open_nettrace };

/* The traces that the .NET runtime writes of one process: NetTrace 4 and 5, and netperf
 * (docs/nettrace-inputs.md). */
#include "common/base/clock.h"
#include "common/nettrace/dotnet-ids.h"
#include "common/nettrace/dotnet-thread-pool.h"
#include "common/nettrace/universal.h"
#include "common/nettrace/utf16.h"
#include "common/nettrace/v4-reader.h"
#include "common/store/layout.h"
#include "convert/payload/summed-events.h"
#include "convert/read/bytes/reader.h"
#include "convert/read/nettrace/pool-records.h"
#include "convert/read/nettrace/runtime-names.h"
#include "convert/read/nettrace/runtime-order.h"

#define RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define RUNDOWN_PROVIDER "Microsoft-Windows-DotNETRuntimeRundown"
#define EVENTPIPE_PROVIDER "Microsoft-DotNETCore-EventPipe"
#define SAMPLE_PROVIDER "Microsoft-DotNETCore-SampleProfiler"
#define SAMPLE_OF_MANAGED_CODE 2

/* For a block, and for the stacks between two sequence points. The runtime's blocks have about 100 KB. */
#define MAX_BLOCK_BYTES (256 * MIB)
/* As in a machine's trace. It keeps sums of times and weights from overflowing. */
#define MAX_WEIGHT_NS (86400 * NS_PER_SEC)
#define MAX_LISTED_PROVIDERS 8

/* What an event means for a profile. */
typedef enum Role {
        ROLE_UNSEEN,
        ROLE_NONE,
        ROLE_PROCESS,
        ROLE_RUNDOWN_END,
        ROLE_SAMPLE,
        ROLE_MODULE,
        ROLE_METHOD,
        ROLE_METHOD_UNLOAD,
        /* From here on, only for marks. */
        ROLE_SUSPEND,
        ROLE_RESTART,
        ROLE_COUNTER,
        ROLE_ADJUSTMENT,
        /* An event that is summed has this meaning, plus its record type. */
        ROLE_SUMMED,
} Role;

/* In a memo's tag, beside the role. */
#define TAG_IS_SUMMED 0x100

static const struct {
        const char *provider;
        uint32_t id;
        Role role;
} roles[] = {
        { SAMPLE_PROVIDER, 0, ROLE_SAMPLE },
        { EVENTPIPE_PROVIDER, 1, ROLE_PROCESS },
        { RUNTIME_PROVIDER, 143, ROLE_METHOD },
        { RUNTIME_PROVIDER, 144, ROLE_METHOD_UNLOAD },
        { RUNTIME_PROVIDER, 152, ROLE_MODULE },
        { RUNTIME_PROVIDER, 153, ROLE_MODULE },
        { RUNDOWN_PROVIDER, 143, ROLE_METHOD },
        { RUNDOWN_PROVIDER, 144, ROLE_METHOD },
        { RUNDOWN_PROVIDER, 153, ROLE_MODULE },
        { RUNDOWN_PROVIDER, 154, ROLE_MODULE },
        { RUNDOWN_PROVIDER, 146, ROLE_RUNDOWN_END },
        { RUNTIME_PROVIDER, DOTNET_GC_SUSPEND_START, ROLE_SUSPEND },
        { RUNTIME_PROVIDER, DOTNET_GC_RESTART_STOP, ROLE_RESTART },
        { RUNTIME_PROVIDER, DOTNET_POOL_ADJUSTMENT, ROLE_ADJUSTMENT },
};

/* A thread's latest sample waits here for the next, which tells its weight. */
typedef struct RuntimeThread {
        uint32_t thread;
        uint32_t stack, cpu;
        int64_t sampled_ns;
        int64_t interval_ns; /* between its last two samples */
        uint32_t lost;       /* as in its last sample */
} RuntimeThread;

typedef struct RuntimeReader {
        Reader reader;
        ReadContext *context;
        ByteStream *stream;
        uint64_t stream_start;
        size_t fed_bytes; /* they are skipped once the container has used them, as another trace may follow */

        NettraceV4Reader *container;
        const NettraceSyncPoint *origin;
        NettraceV4Event row;
        int status;  /* 1 while `row` is the next one; else how the container ended */
        Error cause; /* of that end */
        uint64_t sequence_points;

        RuntimeOrder order;
        RuntimeNames names;
        uint32_t process;
        IdMap thread_by_tid; /* to an index + 1 */
        ARRAY(RuntimeThread) threads;
        size_t ended_threads;
        int64_t now_ns; /* of the latest event that was given out */
        uint32_t marked_lost;
        const RuntimeEvent *after_loss; /* it comes next */
        Buffer made_payload;

        Interner providers;
        uint64_t event_count, misplaced_count;
        bool has_rundown, has_whole_rundown, finished;
} RuntimeReader;

static int read_row(RuntimeReader *trace) {
        for (;;) {
                int r = nettrace_v4_reader_next(trace->container, &trace->cause, &trace->row);
                if (r == 0) {
                        uint64_t end = trace->stream_start + nettrace_v4_reader_offset(trace->container);
                        byte_stream_skip(trace->stream, end - trace->stream->offset);
                }
                if (r != -EAGAIN)
                        return r;

                Bytes bytes;
                byte_stream_skip(trace->stream, TAKE_GENERIC(trace->fed_bytes, 0));
                r = byte_stream_peek(trace->stream, 1, &trace->cause, &bytes);
                if (r < 0)
                        return r;
                r = nettrace_v4_reader_feed(trace->container, bytes);
                if (r < 0)
                        return r;
                if (bytes.size == 0)
                        nettrace_v4_reader_end_input(trace->container);
                trace->fed_bytes = bytes.size;
        }
}

static int put_record_type(RuntimeReader *trace, const NettraceMetadata *metadata, uint32_t *ret_type) {
        Catalog *catalog = trace->context->catalog;
        RecordType type = { .id = metadata->id,
                            .version = metadata->version,
                            .opcode = metadata->opcode,
                            .pointer_bytes = (uint8_t) trace->origin->pointer_bytes };

        if (catalog_put_text(catalog, bytes_of_text(metadata->provider), &type.provider) < 0 ||
            catalog_put_text(catalog, bytes_of_text(metadata->name), &type.name) < 0 ||
            (metadata->fields.size > 0 && catalog_put_text(catalog, metadata->fields, &type.fields) < 0))
                return -ENOMEM;
        return catalog_put_record_type(catalog, &type, ret_type);
}

/* The memo gets the role and the record type. The job finds its choices for --event among those types. */
static int learn_type(RuntimeReader *trace, NettraceMetadata *metadata) {
        const Catalog *catalog = trace->context->catalog;
        const char *summed_name = trace->context->options->summed_name;
        Role role = dotnet_is_counter(metadata->provider, metadata->name) ? ROLE_COUNTER : ROLE_NONE;
        uint32_t type, id;

        FOREACH_ARRAY(row, roles, ELEMENTSOF(roles))
                if (row->id == metadata->id && streq(row->provider, metadata->provider))
                        role = row->role;
        trace->has_rundown |= streq(metadata->provider, RUNDOWN_PROVIDER);
        if (put_record_type(trace, metadata, &type) < 0 ||
            interner_put(&trace->providers, metadata->provider, strlen(metadata->provider), &id) < 0)
                return -ENOMEM;

        int r = summed_name ? summed_role_of_type(catalog, catalog_record_type(catalog, type), summed_name)
                            : SUMMED_NOT;
        metadata->memo = (NettraceMemo){ .tag = role | (r > 0 ? TAG_IS_SUMMED : 0), .value = type };
        return r;
}

/* Arguments may hold secrets, so they are never kept. */
static int name_process(RuntimeReader *trace, Cursor payload) {
        Catalog *catalog = trace->context->catalog;
        _cleanup_(buffer_deinit) Buffer command_line = { 0 };
        uint32_t name;

        utf16_read(&payload, &command_line);
        const char *text = buffer_text(&command_line);
        if (!text || catalog_put_text(catalog, runtime_program_name(text), &name) < 0)
                return -ENOMEM;

        Process *process = catalog_process(catalog, trace->process);
        if (process_awaits_name(process))
                *process = (Process){ .pid = process->pid, .name = name };
        return 0;
}

static int keep_stack(RuntimeReader *trace, NettraceStack *stack, uint32_t *ret_list) {
        if (!stack)
                return runtime_names_keep_addresses(&trace->names, &(uint64_t){ 0 }, 0, ret_list);
        if (stack->memo.tag == 0 && runtime_names_keep_addresses(&trace->names, stack->frames,
                                                                 stack->frame_count, &stack->memo.value) < 0)
                return -ENOMEM;
        stack->memo.tag = 1;
        *ret_list = stack->memo.value;
        return 0;
}

static int admit_summed(RuntimeReader *trace, RuntimeEvent event) {
        event.meaning = ROLE_SUMMED + trace->row.metadata->memo.value;
        if (keep_stack(trace, trace->row.stack, &event.stack) < 0)
                return -ENOMEM;
        return runtime_order_add(&trace->order, trace->row.row->capture_thread, &event);
}

/* Hands the row to the order, if the job needs it. */
static int admit_row(RuntimeReader *trace) {
        const NettraceRow *row = trace->row.row;
        NettraceMetadata *metadata = trace->row.metadata;
        if (metadata->memo.tag == ROLE_UNSEEN && learn_type(trace, metadata) < 0)
                return -ENOMEM;

        const ReadOptions *options = trace->context->options;
        Role role = (Role) (metadata->memo.tag & ~(uint32_t) TAG_IS_SUMMED);
        RuntimeEvent event = { .meaning = options->records ? metadata->memo.value : role,
                               .tid = (uint32_t) row->thread,
                               .cpu = row->cpu,
                               .lost = (uint32_t) nettrace_v4_reader_lost(trace->container),
                               .payload = trace->row.payload };
        if (!nettrace_to_realtime(trace->origin, row->timestamp, &event.time_ns))
                return nettrace_damage(&trace->cause, event.payload.origin,
                                       "an event's time is not a date from 1970 to 2255");
        trace->reader.span = span_union(trace->reader.span,
                                        (Span){ .start_ns = event.time_ns, .end_ns = event.time_ns + 1 });
        trace->event_count++;

        uint64_t sequence_points = nettrace_v4_reader_sequence_points(trace->container);
        if (trace->sequence_points != sequence_points)
                runtime_order_release_all(&trace->order);
        trace->sequence_points = sequence_points;
        if (row->sorted)
                runtime_order_release(&trace->order, event.time_ns);

        trace->has_whole_rundown |= role == ROLE_RUNDOWN_END;
        if (role == ROLE_PROCESS && name_process(trace, event.payload) < 0)
                return -ENOMEM;
        if (metadata->memo.tag & TAG_IS_SUMMED && admit_summed(trace, event) < 0)
                return -ENOMEM;
        if (!options->records) {
                if (role < ROLE_SAMPLE || (role == ROLE_SAMPLE && options->event_name) ||
                    (role >= ROLE_SUSPEND && !options->marks))
                        return 0;
                if (role == ROLE_SAMPLE && keep_stack(trace, trace->row.stack, &event.stack) < 0)
                        return -ENOMEM;
        }
        return runtime_order_add(&trace->order, row->capture_thread, &event);
}

/* Returns 1 with the next event in time, or 0 when the container has ended, in whatever way. */
static int next_in_time(RuntimeReader *trace, const RuntimeEvent **ret) {
        while (runtime_order_take(&trace->order, ret) == 0) {
                if (trace->status <= 0) {
                        runtime_order_release_all(&trace->order);
                        return runtime_order_take(&trace->order, ret);
                }
                int r = admit_row(trace);
                trace->status = r < 0 ? r : read_row(trace);
        }
        return 1;
}

static RuntimeThread *find_thread(RuntimeReader *trace, uint32_t tid) {
        uint64_t index = id_map_get_number(&trace->thread_by_tid, tid);
        if (index != 0)
                return &trace->threads.items[index - 1];

        RuntimeThread thread = { 0 };
        if (catalog_put_thread(trace->context->catalog, &(Thread){ .process = trace->process, .tid = tid },
                               &thread.thread) < 0 ||
            ARRAY_APPEND(&trace->threads, thread) < 0 ||
            id_map_put_number(&trace->thread_by_tid, tid, trace->threads.count) < 0)
                return NULL;
        return &trace->threads.items[trace->threads.count - 1];
}

/* The stream never steps back, even if the trace breaks its promises. */
static int64_t advance_clock(RuntimeReader *trace, int64_t time_ns) {
        trace->misplaced_count += time_ns < trace->now_ns;
        trace->now_ns = MAX(trace->now_ns, time_ns);
        return trace->now_ns;
}

static int make_record(RuntimeReader *trace, const RuntimeEvent *event, uint32_t type, Event *ret) {
        const RuntimeThread *thread = find_thread(trace, event->tid);
        if (!thread)
                return -ENOMEM;

        ret->kind = EVENT_RECORD;
        ret->time_ns = advance_clock(trace, event->time_ns);
        ret->record = (Record){ .thread = thread->thread,
                                .type = type,
                                .payload = { event->payload.data, event->payload.size } };
        return 1;
}

static int make_summed_record(RuntimeReader *trace, const RuntimeEvent *event, Event *ret) {
        if (make_record(trace, event, event->meaning - ROLE_SUMMED, ret) < 0 ||
            runtime_names_resolve(&trace->names, event->stack, RUNTIME_LEAF_NONE, &ret->record.stack) < 0)
                return -ENOMEM;
        ret->record.is_only_summed = true;
        return 1;
}

/* Returns 1 if the thread had a sample waiting. */
static int end_sample(const RuntimeThread *thread, int64_t time_ns, int64_t weight_ns, Event *ret) {
        if (thread->stack == CATALOG_NONE)
                return 0;

        ret->kind = EVENT_SAMPLE;
        ret->time_ns = time_ns;
        ret->sample = (Sample){ .thread = thread->thread,
                                .stack = thread->stack,
                                .cpu = thread->cpu,
                                .count = 1,
                                .value = (uint64_t) MIN(weight_ns, MAX_WEIGHT_NS),
                                .type = VALUE_THREAD };
        return 1;
}

static int add_sample(RuntimeReader *trace, const RuntimeEvent *event, Cursor *payload, Event *ret) {
        RuntimeLeaf leaf =
                cursor_u32(payload) == SAMPLE_OF_MANAGED_CODE ? RUNTIME_LEAF_MANAGED : RUNTIME_LEAF_UNMANAGED;
        RuntimeThread *thread = find_thread(trace, event->tid);
        uint32_t stack;
        if (!thread || runtime_names_resolve(&trace->names, event->stack, leaf, &stack) < 0)
                return -ENOMEM;

        int64_t time_ns = advance_clock(trace, event->time_ns);
        int64_t weight_ns = thread->stack != CATALOG_NONE ? time_ns - thread->sampled_ns : 0;
        /* Nothing tells where the thread was while its samples were dropped. */
        if (event->lost != thread->lost && weight_ns / 2 >= thread->interval_ns)
                weight_ns = thread->interval_ns;

        int r = end_sample(thread, time_ns, weight_ns, ret);
        *thread = (RuntimeThread){ .thread = thread->thread,
                                   .stack = stack,
                                   .cpu = event->cpu,
                                   .sampled_ns = time_ns,
                                   .interval_ns = weight_ns,
                                   .lost = event->lost };
        return r;
}

/* It leaves the clock and the sampled threads alone, so that the samples are those of any other job. */
static int make_mark(RuntimeReader *trace, const RuntimeEvent *event, const char *provider, uint32_t id,
                     Bytes payload, Event *ret) {
        Catalog *catalog = trace->context->catalog;
        RecordType type = { .id = id };

        ret->kind = EVENT_RECORD;
        ret->time_ns = MAX(trace->now_ns, event->time_ns);
        ret->record = (Record){ .payload = payload };
        if (catalog_put_text(catalog, bytes_of_text(provider), &type.provider) < 0 ||
            catalog_put_record_type(catalog, &type, &ret->record.type) < 0 ||
            catalog_put_thread(catalog, &(Thread){ .process = trace->process, .tid = event->tid },
                               &ret->record.thread) < 0)
                return -ENOMEM;
        return 1;
}

static int make_pool_record(RuntimeReader *trace, const RuntimeEvent *event, Event *ret) {
        Buffer *payload = &trace->made_payload;
        int id = pool_record_make(event->meaning == ROLE_COUNTER, event->payload, payload);

        return id <= 0 ? id
                       : make_mark(trace, event, NETTRACED_PROVIDER, (uint32_t) id,
                                   (Bytes){ payload->data, payload->size }, ret);
}

/* A trace tells how many events are missing before one, and not when they were. */
static int mark_loss(RuntimeReader *trace, uint32_t lost, Event *ret) {
        if (!trace->context->options->marks || lost <= trace->marked_lost)
                return 0;
        *ret = (Event){ .kind = EVENT_LOSS,
                        .time_ns = trace->now_ns,
                        .loss.other_records = lost - trace->marked_lost };
        trace->marked_lost = lost;
        return catalog_put_text(trace->context->catalog, bytes_of_text(RUNTIME_DROPPED_LOSS),
                                &ret->loss.reason) < 0
                       ? -ENOMEM
                       : 1;
}

/* Returns 1 if it made an event of the stream. */
static int add_to_profile(RuntimeReader *trace, const RuntimeEvent *event, Event *ret) {
        Cursor payload = event->payload;

        int r = mark_loss(trace, event->lost, ret);
        if (r != 0) {
                trace->after_loss = event;
                return r;
        }
        if (event->meaning >= ROLE_SUMMED)
                return make_summed_record(trace, event, ret);
        if (event->meaning >= ROLE_COUNTER)
                return make_pool_record(trace, event, ret);
        if (event->meaning >= ROLE_SUSPEND)
                return make_mark(trace, event, RUNTIME_PROVIDER,
                                 event->meaning == ROLE_SUSPEND ? DOTNET_GC_SUSPEND_START
                                                                : DOTNET_GC_RESTART_STOP,
                                 (Bytes){ payload.data, payload.size }, ret);
        if (event->meaning == ROLE_SAMPLE)
                r = add_sample(trace, event, &payload, ret);
        else if (event->meaning == ROLE_MODULE)
                r = runtime_names_add_module(&trace->names, &payload);
        else
                r = runtime_names_add_method(&trace->names, &payload, event->meaning == ROLE_METHOD_UNLOAD);
        if (payload.failed)
                return nettrace_damage(&trace->cause, payload.origin, "an event's payload is incomplete");
        return r;
}

static int warn_of_no_samples(const RuntimeReader *trace) {
        _cleanup_(buffer_deinit) Buffer providers = { 0 };
        size_t count = interner_count(&trace->providers);

        for (uint32_t id = 0; id < MIN(count, (size_t) MAX_LISTED_PROVIDERS); id++)
                buffer_printf(&providers, "%s%.100s", id == 0 ? " of " : ", ",
                              interner_get_text(&trace->providers, id));
        if (count > MAX_LISTED_PROVIDERS)
                buffer_printf(&providers, " and %zu more providers", count - MAX_LISTED_PROVIDERS);
        const char *text = buffer_text(&providers);
        if (!text)
                return -ENOMEM;

        warnings_add(
                &trace->context->warnings,
                "is a .NET runtime's trace with no samples, and %" PRIu64 " other event%s%s. `tracectl "
                "events` shows events, and --event sums them. To collect samples, run: dotnet-trace collect "
                "--providers " SAMPLE_PROVIDER " --process-id PID",
                trace->event_count, trace->event_count == 1 ? "" : "s", text);
        return 0;
}

static void warn_about_samples(const RuntimeReader *trace) {
        warnings_add(&trace->context->warnings,
                     "holds thread time, not CPU time: the .NET runtime samples waiting threads "
                     "too, and can't tell them from those in native code");
}

static void warn_of_missing_rundown(const RuntimeReader *trace) {
        if (!trace->has_rundown || (trace->status != 0 && !trace->has_whole_rundown))
                warnings_add(&trace->context->warnings,
                             "has %s rundown, the list of methods and modules that ends a trace; %zu of its "
                             "sampled addresses have no name. Collect with the rundown on, and let the trace "
                             "end before the process is killed",
                             trace->has_rundown ? "only part of its" : "no", trace->names.unknown_count);
}

static int finish(RuntimeReader *trace) {
        Warnings *warnings = &trace->context->warnings;
        uint64_t lost = nettrace_v4_reader_lost(trace->container);

        trace->finished = true;
        catalog_process(trace->context->catalog, trace->process)->scope = 0;
        if (lost > 0)
                warnings_add(warnings,
                             "lacks %" PRIu64 " event%s that the runtime dropped. Collect with a bigger "
                             "--buffersize, or with fewer providers",
                             lost, lost == 1 ? "" : "s");
        if (trace->misplaced_count > 0)
                warnings_add(warnings,
                             "has events out of order; %" PRIu64 " of them got the time of the one before",
                             trace->misplaced_count);

        if (trace->context->options->records)
                return 0;
        bool is_of_time = !trace->context->options->event_name;
        if (trace->threads.count == 0 && trace->context->options->memory == MEMORY_ALLOCATED)
                warnings_add(warnings, "has no allocation events. To collect them, run: dotnet-trace collect "
                                       "--profile gc-verbose --process-id PID");
        if (trace->threads.count == 0)
                return is_of_time && (trace->status == 0 || trace->status == -ENODATA)
                               ? warn_of_no_samples(trace)
                               : 0;
        if (is_of_time)
                warn_about_samples(trace);
        if (is_of_time || trace->names.unknown_count > 0)
                warn_of_missing_rundown(trace);
        return runtime_names_finish(&trace->names);
}

static int next(Reader *reader, Error *error, Event *ret) {
        RuntimeReader *trace = (RuntimeReader *) reader;
        const RuntimeEvent *event;
        int r;

        if (trace->context->options->memory == MEMORY_LIVE)
                return error_set(error, -EOPNOTSUPP,
                                 "is a .NET runtime's trace, which tells of allocations but not of frees, so "
                                 "--memory live cannot be worked out for it. Use --memory allocated");
        if (trace->context->options->event_name)
                trace->context->catalog->recording.seeks_value = true;
        while (!trace->finished &&
               ((event = TAKE_PTR(trace->after_loss)) || next_in_time(trace, &event) > 0)) {
                r = trace->context->options->records ? make_record(trace, event, event->meaning, ret)
                                                     : add_to_profile(trace, event, ret);
                if (r > 0)
                        return r;
                if (r < 0) {
                        trace->status = r;
                        break;
                }
        }
        if (!trace->finished && finish(trace) < 0)
                return -ENOMEM;

        r = mark_loss(trace, (uint32_t) nettrace_v4_reader_lost(trace->container), ret);
        if (r != 0)
                return r;

        /* Only now is it known which sample was a thread's last. */
        while (trace->ended_threads < trace->threads.count)
                if (end_sample(&trace->threads.items[trace->ended_threads++], trace->now_ns, 0, ret) > 0)
                        return 1;
        if (trace->status < 0)
                *error = trace->cause;
        return trace->status;
}

static void runtime_reader_free(Reader *reader) {
        RuntimeReader *trace = (RuntimeReader *) reader;

        nettrace_v4_reader_free(trace->container);
        runtime_order_deinit(&trace->order);
        runtime_names_deinit(&trace->names);
        id_map_deinit(&trace->thread_by_tid);
        ARRAY_DEINIT(&trace->threads);
        buffer_deinit(&trace->made_payload);
        interner_deinit(&trace->providers);
        free(trace);
}
DEFINE_CLEANUP(Reader *, runtime_reader_free)

static int open_runtime_trace(ByteStream *stream, ReadContext *context, Error *error, Reader **ret) {
        Catalog *catalog = context->catalog;
        RuntimeReader *trace = malloc(sizeof *trace);
        if (!trace)
                return -ENOMEM;
        *trace = (RuntimeReader){ .reader = { .next = next, .free = runtime_reader_free },
                                  .context = context,
                                  .stream = stream,
                                  .stream_start = stream->offset,
                                  .names.catalog = catalog };
        _cleanup_(runtime_reader_freep) Reader *reader = &trace->reader;

        int r = nettrace_v4_reader_new(
                &(NettraceV4Options){ .max_bytes = MAX_BLOCK_BYTES, .with_stacks = true }, &trace->container);
        if (r < 0)
                return r;
        trace->origin = nettrace_v4_reader_origin(trace->container);
        trace->status = read_row(trace);
        if (trace->status < 0 && trace->origin->ticks_per_second == 0) {
                *error = trace->cause;
                return trace->status;
        }

        const NettraceV4Trace *header = nettrace_v4_reader_trace(trace->container);
        Process process = { .pid = header->pid, .scope = catalog_new_scope(catalog) };
        if (catalog_put_process(catalog, &process, &trace->process) < 0)
                return -ENOMEM;
        if (!catalog->recording.known) {
                catalog->recording.known = true;
                catalog->recording.cpu_count = MIN(header->cpu_count, (uint32_t) UINT16_MAX);
        }
        reader->span = (Span){ .start_ns = trace->origin->realtime_ns, .end_ns = trace->origin->realtime_ns };
        reader->lives = LIFE_IS_TOLD;
        *ret = TAKE_PTR(reader);
        return 0;
}

const InputFormat runtime_trace_input = { .recognises = nettrace_v4_recognises, .open = open_runtime_trace };

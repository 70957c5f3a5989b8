#include "daemon/chunks/chunk-encoder.h"

#include "daemon/chunks/chunk-names.h"

struct ChunkEncoder {
        NettraceWriter *writer;
        StackEncoder *stacks;
        ChunkNames *names;
        int64_t start_ns;
        uint64_t period_ns; /* the weight that a reader gives the next tick */
        IdMap announcement_by_pid;
        IdMap event_types; /* by digest; the writer knows a type by its address */
};

DEFINE_CLEANUP(ChunkEncoder *, chunk_encoder_free)

int chunk_encoder_new(NettraceWriter *writer, Namers namers, int64_t start_ns, int64_t period_ns,
                      ChunkEncoder **ret) {
        _cleanup_(chunk_encoder_freep) ChunkEncoder *encoder = malloc(sizeof *encoder);
        if (!encoder)
                return -ENOMEM;

        *encoder =
                (ChunkEncoder){ .writer = writer, .start_ns = start_ns, .period_ns = (uint64_t) period_ns };
        if (stack_encoder_new(writer, &encoder->stacks) < 0 ||
            chunk_names_new(writer, encoder->stacks, namers, &encoder->names) < 0)
                return -ENOMEM;
        *ret = TAKE_PTR(encoder);
        return 0;
}

void chunk_encoder_free(ChunkEncoder *encoder) {
        if (!encoder)
                return;
        chunk_names_free(encoder->names);
        stack_encoder_free(encoder->stacks);
        id_map_deinit(&encoder->announcement_by_pid);
        ID_MAP_FOREACH(entry, &encoder->event_types)
                event_type_unref(entry->pointer);
        id_map_deinit(&encoder->event_types);
        free(encoder);
}

static NettraceOrigin main_thread_of(const LiveProcess *process, int64_t time_ns, uint32_t cpu) {
        return (NettraceOrigin){ .timestamp_ns = time_ns,
                                 .pid = process->pid,
                                 .tid = process->pid,
                                 .thread_name = process->name.text,
                                 .cpu = cpu };
}

static int describe_process(ChunkEncoder *encoder, Subject *subject) {
        const LiveProcess *process = subject->sample->process;
        const char *name = unwound_sample_process_name(subject->sample);
        const JitCode *jit = subject->sample->jit;

        /* Odd, so never 0. It rises when a runtime tells the name, and when an interpreter is found, whose
         * mappings need a mark; as the serial does for any other change. */
        subject->announcement = process->serial << 3 | (jit && jit_code_has_interpreter(jit) ? 4 : 0) |
                                (name != process->name.text ? 3 : 1);
        uint64_t announced = id_map_get_number(&encoder->announcement_by_pid, process->pid);
        if (announced == subject->announcement)
                return 0;

        const UniversalProcess event = {
                .created = process->started_ns > encoder->start_ns && announced == 0,
                .namespace_pid = process->namespace_pid,
                .name = bytes_of_text(name),
                .cgroup = process->cgroup,
        };
        stack_encoder_forget_process(encoder->stacks, process->pid);
        int r = universal_write_process(encoder->writer, &subject->origin, &event);
        return r < 0 ? r
                     : id_map_put_number(&encoder->announcement_by_pid, process->pid, subject->announcement);
}

static int write_event(ChunkEncoder *encoder, const NettraceOrigin *origin, const SampleSubject *subject) {
        EventType *type = id_map_get(&encoder->event_types, subject->event_type->digest);
        if (!type) {
                if (id_map_put(&encoder->event_types, subject->event_type->digest, subject->event_type) < 0)
                        return -ENOMEM;
                type = event_type_ref(subject->event_type);
        }
        return nettrace_writer_add(encoder->writer, &type->description, origin, subject->payload);
}

static int write_tick(ChunkEncoder *encoder, const NettraceOrigin *origin, uint64_t period_ns) {
        if (period_ns != encoder->period_ns) {
                NettraceOrigin without_stack = *origin;
                without_stack.frame_count = 0;
                int r = nettraced_write_sampling_period(encoder->writer, &without_stack, period_ns);
                if (r < 0)
                        return r;
                encoder->period_ns = period_ns;
        }
        return universal_write_cpu(encoder->writer, origin, 1);
}

static int write_subject(ChunkEncoder *encoder, const NettraceOrigin *origin, const SampleSubject *subject) {
        switch (subject->kind) {
        case SUBJECT_CPU:
                return write_tick(encoder, origin, subject->period_ns);
        case SUBJECT_WAIT:
                return universal_write_cswitch(encoder->writer, origin, subject->wait_ns);
        case SUBJECT_EVENT:
                return write_event(encoder, origin, subject);
        case SUBJECT_OOM_KILL:
                return nettraced_write_mark(
                        encoder->writer, origin,
                        &(NettracedMark){ .kind = bytes_of_text(MARK_OF_OOM_KILL), .count = 1 });
        default:
                return stack_encoder_add_value(encoder->stacks, origin, subject->value_type, subject->value);
        }
}

int chunk_encoder_add_sample(ChunkEncoder *encoder, const UnwoundSample *sample) {
        Subject subject = { .sample = sample,
                            .origin = main_thread_of(sample->process, sample->time_ns, sample->cpu) };
        int r = describe_process(encoder, &subject);
        if (r < 0)
                return r;

        NettraceOrigin origin = subject.origin;
        origin.tid = sample->tid;
        origin.thread_name = sample->thread_name;
        r = chunk_names_encode_stack(encoder->names, &subject, &origin);
        if (r < 0)
                return r;
        return write_subject(encoder, &origin, sample->subject);
}

int chunk_encoder_add_exit(ChunkEncoder *encoder, const LiveProcess *process, int64_t time_ns) {
        if (!id_map_remove(&encoder->announcement_by_pid, process->pid))
                return 0;

        const NettraceOrigin origin = main_thread_of(process, time_ns, 0);
        chunk_names_forget_process(encoder->names, process->pid);
        stack_encoder_forget_process(encoder->stacks, process->pid);
        return universal_write_process_exit(encoder->writer, &origin);
}

int chunk_encoder_add_late_names(ChunkEncoder *encoder, size_t max_bytes) {
        return chunk_names_add_late(encoder->names, max_bytes);
}

bool chunk_encoder_awaits_lines(const ChunkEncoder *encoder) {
        return chunk_names_await_lines(encoder->names);
}

int64_t chunk_encoder_lacks_lines_since(const ChunkEncoder *encoder, int64_t due_ns) {
        return chunk_names_lack_lines_since(encoder->names, due_ns);
}

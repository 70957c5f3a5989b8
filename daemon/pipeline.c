#include "daemon/pipeline.h"

#include "daemon/process/intake.h"

#define CROWDED_BYTES (2 * MIB)
/* Past this, a sample goes on without the file or the names that it waits for. */
#define MAX_PENDING_BYTES (48 * MIB)
#define SWEEP_INTERVAL_NS (500 * NS_PER_MS)

struct Pipeline {
        const Services *services;
        Runtimes *runtimes;
        Chunker *chunker;
        RecordQueue incoming, pending;
        Losses losses; /* not in the chunker yet */
        Intake *intake;
        ProcessTable processes;
        int64_t start_ns, swept_ns, reached_ns;
        Stack stack;
};

static void on_process_end(const Process *process, void *userdata) {
        Pipeline *pipeline = userdata;

        chunker_add_exit(pipeline->chunker, process);
        intake_forget(pipeline->intake, process->pid);
        runtimes_forget(pipeline->runtimes, process->pid, process->last_seen_ns);
}

int pipeline_new(const Services *services, Runtimes *runtimes, Chunker *chunker, Pipeline **ret) {
        _cleanup_free_ Pipeline *pipeline = calloc(1, sizeof *pipeline);
        if (!pipeline || intake_new(services->files, runtimes, &pipeline->intake) < 0)
                return -ENOMEM;

        pipeline->services = services;
        pipeline->runtimes = runtimes;
        pipeline->chunker = chunker;
        pipeline->processes = (ProcessTable){ .on_end = on_process_end, .userdata = pipeline };
        *ret = TAKE_PTR(pipeline);
        return 0;
}

void pipeline_free(Pipeline *pipeline) {
        if (!pipeline)
                return;
        record_queue_deinit(&pipeline->incoming);
        record_queue_deinit(&pipeline->pending);
        process_table_deinit(&pipeline->processes);
        intake_free(pipeline->intake);
        free(pipeline);
}

RecordSink pipeline_sink(Pipeline *pipeline) {
        return (RecordSink){ &pipeline->incoming, &pipeline->losses, pipeline->services->gate };
}

static void lose_for_memory(Pipeline *pipeline, bool is_tick, uint32_t pid) {
        LossCount *count = &pipeline->losses.by_reason[LOSS_NO_MEMORY];

        (*(is_tick ? &count->samples : &count->other_records))++;
        intake_forget(pipeline->intake, pid);
}

void pipeline_meet(Pipeline *pipeline, const PidList *pids, int64_t time_ns) {
        ARRAY_FOREACH(pid, pids)
                if (intake_meet(pipeline->intake, *pid, time_ns, &pipeline->pending) < 0)
                        lose_for_memory(pipeline, false, *pid);
}

void pipeline_set_start(Pipeline *pipeline, int64_t start_ns) {
        pipeline->start_ns = start_ns;
}

void pipeline_admit(Pipeline *pipeline, int64_t until_ns) {
        record_queue_sort_by_time(&pipeline->incoming);
        while (record_queue_peek(&pipeline->incoming, until_ns)) {
                Record *record = record_queue_pop(&pipeline->incoming);
                bool is_tick = record_is_tick(record);
                uint32_t pid = record->pid;
                if (intake_admit(pipeline->intake, record, &pipeline->pending) < 0)
                        lose_for_memory(pipeline, is_tick, pid);
        }
}

void pipeline_forget_all(Pipeline *pipeline) {
        intake_forget_all(pipeline->intake);
}

static int process_sample(Pipeline *pipeline, Record *record) {
        if (record->time_ns < pipeline->start_ns)
                return 0;

        const Sample *sample = &record->sample;
        bool hurry = pipeline->pending.size_bytes > MAX_PENDING_BYTES;
        Process *process;
        int r = process_table_get_sampled(&pipeline->processes, record, &process);
        if (r < 0)
                return r;

        kernel_symbols_set_time(pipeline->services->kernel, record->time_ns);

        /* All are asked before any is waited for, so that they work side by side. */
        JitCode *jit = runtimes_find(pipeline->runtimes, record->pid, record->time_ns);
        bool ready = kernel_symbols_prepare(pipeline->services->kernel, sample->kernel_frames,
                                            sample->kernel_frame_count) >= 0;
        const Stack *stack = &pipeline->stack;
        mapped_files_set_sampled_thread(pipeline->services->files, record->tid);
        if (stack_build(sample, &process->address_space, hurry, &pipeline->stack) == -EAGAIN)
                ready = false;
        else if (jit)
                jit_code_observe_stack(jit, stack->frames + stack->kernel_count,
                                       stack->count - stack->kernel_count, record->time_ns);
        ready &= !jit || jit_code_prepare(jit, record->time_ns) != -EAGAIN;
        if (!ready && !hurry)
                return -EAGAIN;

        UnwoundSample unwound = { record->time_ns, record->tid,
                                  record->cpu,     process_thread_name(process, record),
                                  process,         jit,
                                  stack,           &sample->subject };
        chunker_add_sample(pipeline->chunker, &unwound);
        return 0;
}

int64_t pipeline_advance(Pipeline *pipeline, int64_t until_ns) {
        if (runtimes_refresh(pipeline->runtimes, until_ns) == -EAGAIN &&
            pipeline->pending.size_bytes <= MAX_PENDING_BYTES)
                return MIN(pipeline->reached_ns, until_ns);

        for (Record *record; (record = record_queue_peek(&pipeline->pending, until_ns));) {
                int r = record->kind == RECORD_SAMPLE ? process_sample(pipeline, record)
                                                      : process_table_apply(&pipeline->processes, record);
                if (r == -EAGAIN) {
                        until_ns = record->time_ns;
                        break;
                }
                if (r < 0)
                        lose_for_memory(pipeline, record_is_tick(record), record->pid);
                record_free(record_queue_pop(&pipeline->pending));
        }

        if (until_ns - pipeline->swept_ns >= SWEEP_INTERVAL_NS) {
                process_table_sweep(&pipeline->processes, until_ns);
                pipeline->swept_ns = until_ns;
        }
        chunker_add_losses(pipeline->chunker, &pipeline->losses);
        pipeline->losses = (Losses){ 0 };
        pipeline->reached_ns = until_ns;
        return until_ns;
}

bool pipeline_is_crowded(const Pipeline *pipeline) {
        return pipeline->pending.size_bytes > CROWDED_BYTES;
}

const ProcessTable *pipeline_processes(const Pipeline *pipeline) {
        return &pipeline->processes;
}

#include "daemon/recorder/pipeline.h"

#include "daemon/process/intake.h"
#include "daemon/process/oom-victim.h"
#include "daemon/recorder/holding-cgroups.h"
#include "daemon/recorder/narrator.h"
#include "daemon/recorder/resident.h"
#include "daemon/runtimes/runtime-files.h"

#define CROWDED_BYTES (2 * MIB)
/* Even samples that are old, as after the daemon was stopped, wait this long. */
#define MIN_PATIENCE_NS (150 * NS_PER_MS)
#define SWEEP_INTERVAL_NS (500 * NS_PER_MS)

struct Pipeline {
        const Services *services;
        Runtimes *runtimes;
        Chunker *chunker;
        RecordQueue incoming, pending;
        Losses losses; /* not in the chunker yet */
        Intake *intake;
        ProcessTable processes;
        Resident *resident; /* or NULL */
        int64_t start_ns, swept_ns, reached_ns;
        int64_t cut_ns; /* where the open chunk is to end; INT64_MAX if that is not planned */
        int64_t max_age_ns;
        int64_t behind_since_ns; /* when it began to wait; 0 once it has caught up */
        int64_t hurry_until_ns;  /* earlier samples go on without what they wait for */
        Narrator narrator;
        Scope scope;
        CapturedStack stack;
};

static void on_process_end(const LiveProcess *process, void *userdata) {
        Pipeline *pipeline = userdata;

        resident_forget(pipeline->resident, process->pid, process->last_seen_ns);
        chunker_add_exit(pipeline->chunker, process);
        intake_forget(pipeline->intake, process->pid);
        runtimes_forget(pipeline->runtimes, process->pid, process->last_seen_ns);
}

static void on_process_evicted(const LiveProcess *process, void *userdata) {
        intake_forget(((Pipeline *) userdata)->intake, process->pid);
}

int pipeline_new(const Services *services, Runtimes *runtimes, Chunker *chunker, int64_t max_age_ns,
                 Pipeline **ret) {
        _cleanup_free_ Pipeline *pipeline = calloc(1, sizeof *pipeline);
        if (!pipeline || intake_new(services->errands, services->files, runtimes, &pipeline->intake) < 0)
                return -ENOMEM;

        mapped_files_set_readers(services->files,
                                 (FileReaders){ .detect = runtimes_detect, .files = &runtime_files });
        pipeline->services = services;
        pipeline->runtimes = runtimes;
        pipeline->chunker = chunker;
        pipeline->cut_ns = INT64_MAX;
        pipeline->max_age_ns = max_age_ns;
        pipeline->processes = (ProcessTable){ .budget = services->memory,
                                              .on_evicted = on_process_evicted,
                                              .on_end = on_process_end,
                                              .userdata = pipeline };
        *ret = TAKE_PTR(pipeline);
        return 0;
}

void pipeline_free(Pipeline *pipeline) {
        if (!pipeline)
                return;
        record_queue_deinit(&pipeline->incoming);
        record_queue_deinit(&pipeline->pending);
        resident_free(pipeline->resident);
        process_table_deinit(&pipeline->processes);
        intake_free(pipeline->intake);
        scope_deinit(&pipeline->scope);
        narrator_deinit(&pipeline->narrator);
        free(pipeline);
}

RecordSink pipeline_sink(Pipeline *pipeline) {
        return (RecordSink){ &pipeline->incoming, &pipeline->losses, pipeline->services->gate,
                             pipeline->cut_ns == INT64_MAX ? chunker_due_ns(pipeline->chunker) : INT64_MAX };
}

static void lose_for_memory(Pipeline *pipeline, bool is_tick, uint32_t pid) {
        LossCount *count = &pipeline->losses.by_reason[LOSS_NO_MEMORY];

        log_process(pid, "a record is lost for want of memory");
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
                CapturedRecord *record = record_queue_pop(&pipeline->incoming);
                if (record->kind == RECORD_WAITS_LISTED) {
                        if (pipeline->cut_ns == INT64_MAX)
                                pipeline->cut_ns = chunker_plan_cut(pipeline->chunker, record->time_ns + 1);
                        record_free(record);
                        continue;
                }

                if (record_is_oom_kill(record)) {
                        oom_victim_locate(&pipeline->scope, record);
                        if (record_queue_push(&pipeline->pending, record) < 0)
                                lose_for_memory(pipeline, false, 0);
                        continue;
                }

                bool is_tick = record_is_tick(record), is_wait = record_is_wait(record);
                uint64_t arrivals = pipeline->pending.arrivals;
                uint32_t pid = record->pid;
                if (intake_admit(pipeline->intake, record, &pipeline->pending) < 0)
                        lose_for_memory(pipeline, is_tick, pid);

                /* That a thread was woken is only heard once it runs. */
                if (is_wait)
                        record_queue_sort_last(&pipeline->pending, pipeline->pending.arrivals - arrivals);
        }
}

void pipeline_admit_late(Pipeline *pipeline, RecordQueue *late) {
        if (!record_queue_peek(late, INT64_MAX))
                return;

        while (record_queue_peek(late, INT64_MAX)) {
                CapturedRecord *record = record_queue_pop(late);
                uint32_t pid = record->pid;
                runtimes_observe(pipeline->runtimes, record);
                /* A window never changes once it is stored, and in a later one its time would be wrong. */
                if (record->time_ns < pipeline->reached_ns && record->time_ns >= pipeline->start_ns) {
                        log_process(pid, "an event is lost, as it came after its time was stored");
                        pipeline->losses.by_reason[LOSS_RUNTIME_DROPPED].other_records++;
                        record_free(record);
                } else if (record_queue_push(&pipeline->pending, record) < 0)
                        lose_for_memory(pipeline, false, pid);
        }
        record_queue_sort_by_time(&pipeline->pending);
}

size_t pipeline_borrowed_bytes(const Pipeline *pipeline) {
        return pipeline->pending.borrowed_bytes;
}

void pipeline_stop_borrowing(Pipeline *pipeline) {
        record_queue_stop_borrowing(&pipeline->incoming);
        record_queue_stop_borrowing(&pipeline->pending);
}

int pipeline_set_scope(Pipeline *pipeline, const Scope *scope) {
        return scope_copy(scope, &pipeline->scope);
}

int pipeline_follow_resident(Pipeline *pipeline, const Pipeline *predecessor) {
        int r = resident_new(&(ResidentOptions){ .scope = &pipeline->scope,
                                                 .processes = &pipeline->processes,
                                                 .runtimes = pipeline->runtimes,
                                                 .chunker = pipeline->chunker,
                                                 .losses = &pipeline->losses },
                             &pipeline->resident);
        return r < 0 || !predecessor ? r
                                     : resident_inherit_names(pipeline->resident, predecessor->resident,
                                                              clock_now_ns(CLOCK_MONOTONIC));
}

void pipeline_read_resident(Pipeline *pipeline) {
        resident_read(pipeline->resident, clock_now_ns(CLOCK_MONOTONIC));
}

void pipeline_let_go_of_moved(Pipeline *pipeline, const Scope *scope) {
        if (!scope_has_cgroups(scope) || !runtimes_are_present(pipeline->runtimes))
                return;

        ID_MAP_FOREACH(entry, &pipeline->processes.processes) {
                const LiveProcess *process = entry->pointer;
                if (cgroups_that_hold(scope, process) &&
                    runtimes_let_go_if_moved(pipeline->runtimes, process->pid, scope))
                        intake_forget(pipeline->intake, process->pid);
        }
}

void pipeline_forget_all(Pipeline *pipeline) {
        intake_forget_all(pipeline->intake);
        resident_doubt_all(pipeline->resident);
}

static size_t max_pending_bytes(const Pipeline *pipeline) {
        return memory_budget_limit(pipeline->services->memory, MEMORY_PENDING_RECORDS);
}

static bool is_overfull(const Pipeline *pipeline) {
        return pipeline->pending.size_bytes > max_pending_bytes(pipeline);
}

/* A chunk gets its lines before it closes, unless that would cost the samples that wait their names. */
static bool awaits_last_lines(Pipeline *pipeline, int64_t time_ns) {
        return time_ns >= pipeline->hurry_until_ns &&
               pipeline->pending.size_bytes <= max_pending_bytes(pipeline) / 2 &&
               chunker_awaits_last_lines(pipeline->chunker);
}

/* Whether a record that is pending tells of another program with that pid. */
static bool is_replaced(const Pipeline *pipeline, uint32_t pid) {
        const RecordQueue *pending = &pipeline->pending;

        for (size_t i = pending->head; i < pending->records.count; i++) {
                const CapturedRecord *record = pending->records.items[i];
                if (record->pid == pid && (record->kind == RECORD_EXEC ||
                                           (record->kind == RECORD_FORK && record->fork.parent_pid != pid)))
                        return true;
        }
        return false;
}

/* A binary is read only once a walk reaches it, so its runtime may be attached only now. */
static int unwind(Pipeline *pipeline, const CapturedRecord *record, const LiveProcess *process, bool hurry,
                  JitCode **jit) {
        const LiveMapping *unattached = NULL;
        ProcessCode code = { .space = &process->address_space,
                             .jit = *jit,
                             .context = &record->sample.user,
                             .time_ns = record->time_ns,
                             .hurry = hurry,
                             .supplier = jit_code_supplier(*jit),
                             .unattached = &unattached };

        mapped_files_set_sampled_thread(pipeline->services->files, record->tid);
        int r = stack_build(&record->sample, &code, &pipeline->stack);
        /* A runtime's rule may have needed a binary too. */
        if (!hurry && mapped_files_keep_sample_waiting(pipeline->services->files))
                return -EAGAIN;
        if (!unattached || code.supplier.runtime || is_replaced(pipeline, record->pid) ||
            !runtimes_attach(pipeline->runtimes, record, unattached,
                             cgroups_that_hold(&pipeline->scope, process)))
                return r;

        code.jit = *jit = runtimes_find(pipeline->runtimes, record->pid, record->time_ns);
        code.supplier = jit_code_supplier(*jit);
        unattached = NULL;
        return stack_build(&record->sample, &code, &pipeline->stack);
}

static int process_oom_kill(Pipeline *pipeline, CapturedRecord *record, bool hurry) {
        const Services *services = pipeline->services;
        const CapturedSample *killer = &record->sample;
        LiveProcess *process;

        kernel_symbols_set_time(services->kernel, record->time_ns);
        if (kernel_symbols_prepare(services->kernel, killer->kernel_frames, killer->kernel_frame_count) < 0 &&
            !hurry)
                return -EAGAIN;

        oom_victim_check_by_exit(record, &pipeline->pending);
        oom_victim_check_by_exit(record, &pipeline->incoming);
        int r = oom_victim_identify(&pipeline->processes, &pipeline->scope, services->kernel, record,
                                    &process);
        if (r < 0 || !process)
                return r;

        pipeline->stack.count = 0;
        pipeline->stack.whole = true;
        chunker_add_sample(
                pipeline->chunker,
                &(UnwoundSample){ .time_ns = record->time_ns,
                                  .tid = process->pid,
                                  .thread_name = process->name.text,
                                  .process = process,
                                  .jit = runtimes_find(pipeline->runtimes, process->pid, record->time_ns),
                                  .stack = &pipeline->stack,
                                  .subject = &killer->subject });
        if (services->on_oom_kill)
                services->on_oom_kill(record_oom_kill(record), services->userdata);
        return 0;
}

static int process_sample(Pipeline *pipeline, CapturedRecord *record) {
        CapturedSample *sample = &record->sample;
        if (record->time_ns < pipeline->start_ns || (record_is_wait(record) && sample->subject.wait_ns == 0))
                return 0;

        if (chunker_is_due(pipeline->chunker, record->time_ns) &&
            awaits_last_lines(pipeline, record->time_ns))
                return -EAGAIN;

        /* The recording before this one has what lies before the start. */
        if (record_is_wait(record))
                sample->subject.wait_ns =
                        MIN(sample->subject.wait_ns, (uint64_t) (record->time_ns + 1 - pipeline->start_ns));

        bool hurry = is_overfull(pipeline) || record->time_ns < pipeline->hurry_until_ns;
        if (record_is_oom_kill(record))
                return process_oom_kill(pipeline, record, hurry);

        LiveProcess *process;
        int r = process_table_get_sampled(&pipeline->processes, record, &process);
        if (r < 0)
                return r;

        kernel_symbols_set_time(pipeline->services->kernel, record->time_ns);

        /* All are asked before any is waited for, so that they work side by side. */
        JitCode *jit = runtimes_find(pipeline->runtimes, record->pid, record->time_ns);
        bool ready = kernel_symbols_prepare(pipeline->services->kernel, sample->kernel_frames,
                                            sample->kernel_frame_count) >= 0;
        /* The walk needs what the runtime has told, and may be what makes us ask it. */
        ready &= !jit || jit_code_prepare(jit, record->time_ns) != -EAGAIN;
        const CapturedStack *stack = &pipeline->stack;
        if (unwind(pipeline, record, process, hurry, &jit) == -EAGAIN)
                ready = false;
        else if (jit)
                jit_code_observe_stack(jit, stack->frames, stack->count, record->time_ns);
        ready &= !jit || jit_code_prepare(jit, record->time_ns) != -EAGAIN;
        if (!ready && !hurry)
                return -EAGAIN;

        UnwoundSample unwound = { .time_ns = record->time_ns,
                                  .tid = record->tid,
                                  .cpu = record->cpu,
                                  .thread_name = process_thread_name(process, record),
                                  .process = process,
                                  .jit = jit,
                                  .stack = stack,
                                  .subject = &sample->subject };
        chunker_add_sample(pipeline->chunker, &unwound);
        if (debug_log_follows(record->pid))
                narrate_sample(&pipeline->narrator, &unwound, !ready);
        return 0;
}

/* Writes the part of a wait that lies before `until_ns`, and leaves the rest in the record. */
static int split_wait(Pipeline *pipeline, CapturedRecord *record, int64_t until_ns) {
        SampleSubject *wait = &record->sample.subject;
        int64_t start_ns = record->time_ns + 1 - (int64_t) wait->wait_ns;
        if (wait->wait_ns == 0 || start_ns >= until_ns)
                return 0;

        CapturedRecord part = *record;
        part.time_ns = MIN(record->time_ns, until_ns - 1);
        uint64_t part_ns = part.sample.subject.wait_ns = (uint64_t) (part.time_ns + 1 - start_ns);
        int r = process_sample(pipeline, &part);
        if (r >= 0)
                wait->wait_ns -= part_ns;
        return r;
}

/* Returns the time reached. A chunk or a recording may end there, so it needs its part of later waits. */
static int64_t process_until(Pipeline *pipeline, int64_t until_ns) {
        RecordQueue *pending = &pipeline->pending;

        for (CapturedRecord *record; (record = record_queue_peek(pending, until_ns));) {
                if (debug_log_follows(record->pid))
                        narrate_record(record);
                resident_advance(pipeline->resident, record->time_ns);

                int r = record->kind == RECORD_SAMPLE ? process_sample(pipeline, record)
                                                      : process_table_apply(&pipeline->processes, record);
                if (r == -EAGAIN)
                        return record->time_ns;
                if (record->kind == RECORD_EXEC)
                        runtimes_forget(pipeline->runtimes, record->pid, record->time_ns - 1);
                if (r < 0)
                        lose_for_memory(pipeline, record_is_tick(record), record->pid);
                resident_observe(pipeline->resident, record);
                record_free(record_queue_pop(pending));
        }
        resident_advance(pipeline->resident, until_ns);
        for (size_t i = pending->head; i < pending->records.count; i++) {
                CapturedRecord *record = pending->records.items[i];
                if (record_is_wait(record) && split_wait(pipeline, record, until_ns) == -EAGAIN)
                        return until_ns - 1;
        }
        return until_ns;
}

static int64_t advance(Pipeline *pipeline, int64_t until_ns) {
        if (runtimes_refresh(pipeline->runtimes, until_ns) == -EAGAIN && !is_overfull(pipeline)) {
                until_ns = MIN(until_ns, MAX(pipeline->reached_ns, pipeline->hurry_until_ns));
                if (until_ns <= pipeline->reached_ns)
                        return until_ns;
        }

        int64_t reached_ns = process_until(pipeline, MIN(until_ns, pipeline->cut_ns));
        if (reached_ns == pipeline->cut_ns && reached_ns < until_ns &&
            !awaits_last_lines(pipeline, reached_ns)) {
                chunker_cut(pipeline->chunker, TAKE_GENERIC(pipeline->cut_ns, INT64_MAX));
                reached_ns = process_until(pipeline, until_ns);
        }
        until_ns = reached_ns;

        if (until_ns - pipeline->swept_ns >= SWEEP_INTERVAL_NS) {
                process_table_sweep(&pipeline->processes, until_ns);
                mapped_files_tend(pipeline->services->files);
                memory_budget_tend(pipeline->services->memory);
                pipeline->swept_ns = until_ns;
        }
        chunker_add_losses(pipeline->chunker, &pipeline->losses);
        pipeline->losses = (Losses){ 0 };
        pipeline->reached_ns = until_ns;
        return until_ns;
}

int64_t pipeline_advance(Pipeline *pipeline, int64_t until_ns) {
        const Services *services = pipeline->services;
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        bool is_behind = pipeline->behind_since_ns != 0;

        workers_tend(services->workers);
        if (is_behind && now_ns - pipeline->behind_since_ns >= MIN_PATIENCE_NS)
                pipeline->hurry_until_ns = now_ns - pipeline->max_age_ns;
        if (is_behind && is_overfull(pipeline))
                memory_budget_report_shortage(services->memory, MEMORY_PENDING_RECORDS);

        /* The chunker cannot store a part of what it has. */
        until_ns = MAX(until_ns, pipeline->reached_ns);
        int64_t reached_ns = advance(pipeline, until_ns);
        pipeline->behind_since_ns = reached_ns < until_ns ? pipeline->behind_since_ns ?: now_ns : 0;
        return reached_ns;
}

bool pipeline_is_crowded(const Pipeline *pipeline) {
        return pipeline->pending.size_bytes > MIN(CROWDED_BYTES, max_pending_bytes(pipeline) / 2);
}

const ProcessTable *pipeline_processes(const Pipeline *pipeline) {
        return &pipeline->processes;
}

static int list_if_for_pids(const Scope *scope, uint32_t pid, const char *cgroup, PidList *pids) {
        bool is_for_cgroup =
                cgroup && scope_takes_cgroup(scope, cgroup) && !pid_list_contains(&scope->pids, pid);
        return scope->pids.count == 0 || is_for_cgroup ? 0 : ARRAY_APPEND(pids, pid);
}

int pipeline_list_pid_scope(const Pipeline *pipeline, const Scope *scope, PidList *pids) {
        const RecordQueue *pending = &pipeline->pending;

        ID_MAP_FOREACH(entry, &pipeline->processes.processes) {
                const LiveProcess *process = entry->pointer;
                if (process->threads.count > 0 &&
                    list_if_for_pids(scope, process->pid, process->cgroup, pids) < 0)
                        return -ENOMEM;
        }
        /* While the queue waits for a runtime's stream, a new recording has none of them in its table. */
        for (size_t i = pending->head; i < pending->records.count; i++) {
                const CapturedRecord *record = pending->records.items[i];
                if (record->kind == RECORD_SNAPSHOT && record->snapshot.facts.threads.count > 0 &&
                    !id_map_get(&pipeline->processes.processes, record->pid) &&
                    list_if_for_pids(scope, record->pid, record->snapshot.facts.cgroup, pids) < 0)
                        return -ENOMEM;
        }
        return 0;
}

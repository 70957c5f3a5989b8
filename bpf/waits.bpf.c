// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Follows threads off and on their CPUs. A switch only notes the time; a stack is taken when a wait has ended
 * and is picked, as the thread has not moved since it blocked.
 *
 * At sched_switch the next thread's memory is not mapped yet, so its user stack is taken at sched_exit_tp.
 * Before Linux 6.16 no tracepoint follows. But interrupts are off until the switch is done, so one that is
 * raised here arrives in that thread, before it returns to user space. Forcing the wake-up of a ring that
 * nobody waits on, a doorbell, raises it. */

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "sample-parts.h"
#include "waits.h"

/* A wait is long, and is kept as it is, from STRATUM_NS << shift. Each CPU raises its shift when it has used
 * up a second's budget, and lowers it when there is room again. */
#define STRATUM_NS 1000000UL
#define BUDGET_PERIOD_NS 1000000000UL
#define USUAL_BUDGET 256
/* Giving up waits of 8 ms takes far more pressure, and those of a second are never given up. */
#define LONG_SHIFT 3
#define LONG_BUDGET 2048
#define MAX_SHIFT 10
/* Reading the clock is much of what a switch costs, so only one run in this many is timed. */
#define RUNS_PER_TIMING 64

/* At most this many frames lie between the scheduler and a helper that one of these programs has called. */
#define TRACING_FRAMES 12

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct wait_counters counters = { 0 };
/* Set while the iterator is only to take on threads that were waiting before they came into scope. */
__u64 adopt_only = 0;
__u64 uses_doorbells = 0;
struct open_wait listing = { 0 };

struct cpu_state {
        __u64 period_start_ns;
        __u32 kept;
        __u32 shift;
        __u64 awaited_task; /* its wait is in the scratch, but for the user side */
        __u64 running_task; /* by the last switch that was reported */
};

/* Where the thread is as its wait is ended. */
enum whereabouts {
        ABOUT_TO_RUN,
        IN_SCHEDULER,
        MOVED_ON,
};

struct wait_scratch {
        struct ended_wait wait;
        struct scratch scratch;
};

/* The daemon sizes the maps that have no size here. */
struct {
        __uint(type, BPF_MAP_TYPE_RINGBUF);
} waits SEC(".maps");

/* Allocated beforehand, since allocating under the scheduler's lock can deadlock. */
struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __type(key, __u64);
        __type(value, struct thread_state);
} threads SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
        __uint(max_entries, 1);
        __type(key, __u32);
        __type(value, struct cpu_state);
} cpu_states SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __type(key, __u32);
        __type(value, struct wait_scratch);
} scratches SEC(".maps");

struct doorbell {
        __uint(type, BPF_MAP_TYPE_RINGBUF);
        __uint(max_entries, DOORBELL_BYTES);
};

struct {
        __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
        __uint(max_entries, MAX_DOORBELLS);
        __type(key, __u32);
        __array(values, struct doorbell);
} doorbells SEC(".maps");

static __always_inline struct thread_state *find_thread(struct task_struct *task) {
        __u64 key = (__u64) task;
        return bpf_map_lookup_elem(&threads, &key);
}

static __always_inline struct cpu_state *this_cpu(void) {
        __u32 zero = 0;
        return bpf_map_lookup_elem(&cpu_states, &zero);
}

static __always_inline struct wait_scratch *this_scratch(void) {
        __u32 cpu = bpf_get_smp_processor_id();
        return bpf_map_lookup_elem(&scratches, &cpu);
}

static __always_inline __u32 random_point(void) {
        return bpf_get_prandom_u32() % STRATUM_NS;
}

/* Returns 0 for a run that is not timed. */
static __always_inline __u64 begin_timing(void) {
        return bpf_get_prandom_u32() % RUNS_PER_TIMING == 0 ? bpf_ktime_get_ns() : 0;
}

static __always_inline void end_timing(__u64 start_ns) {
        if (start_ns != 0)
                __sync_fetch_and_add(&counters.spent_ns, (bpf_ktime_get_ns() - start_ns) * RUNS_PER_TIMING);
}

/* A kernel thread with nothing to do is not waiting for anything. */
static __always_inline int is_idle(struct task_struct *task, __u32 state) {
        return stays_in_kernel(task) && state != TASK_RUNNING &&
               (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) != TASK_UNINTERRUPTIBLE;
}

static __always_inline void begin_wait(struct task_struct *task, struct thread_state *thread, __u32 state,
                                       __u64 now_ns) {
        if (is_idle(task, state))
                return;

        struct wait_times times = { now_ns, state == TASK_RUNNING ? now_ns : 0 };
        if (thread) {
                thread->listed = 0;
                thread->times = times;
                return;
        }

        __u64 key = (__u64) task;
        struct thread_state fresh = { times, { 0, random_point() }, { 0, random_point() } };
        if (bpf_map_update_elem(&threads, &key, &fresh, BPF_ANY) < 0)
                __sync_fetch_and_add(&counters.threads_full, 1);
}

/* On average the weight is the duration, and a thread's total is off by less than one stratum. */
static __always_inline __u64 weigh(struct wait_stratum *stratum, __u64 duration_ns, __u32 shift) {
        if (duration_ns >= STRATUM_NS << shift)
                return duration_ns;

        __u64 end = stratum->position + (duration_ns >> shift);
        __u64 hits = stratum->position <= stratum->point && stratum->point < end;
        if (end >= STRATUM_NS) {
                end -= STRATUM_NS;
                stratum->point = random_point();
                hits += stratum->point < end;
        }
        stratum->position = end;
        return hits * STRATUM_NS << shift;
}

static __always_inline __u32 budget_of(__u32 shift) {
        return shift < LONG_SHIFT ? USUAL_BUDGET : LONG_BUDGET;
}

static __always_inline void follow_budget(struct cpu_state *cpu, __u64 now_ns) {
        __u64 elapsed_ns = now_ns - cpu->period_start_ns;

        if (cpu->kept >= budget_of(cpu->shift) && cpu->shift < MAX_SHIFT)
                cpu->shift++;
        else if (elapsed_ns < BUDGET_PERIOD_NS)
                return;
        else if (elapsed_ns >= 2 * BUDGET_PERIOD_NS)
                cpu->shift = 0;
        else if (cpu->shift > 0 && cpu->kept < budget_of(cpu->shift - 1) / 2)
                cpu->shift--;
        cpu->period_start_ns = now_ns;
        cpu->kept = 0;
}

static __always_inline __u64 kernel_bytes(const struct wait_scratch *out) {
        return frames_bytes(out->scratch.sample.kernel_frame_count * sizeof(__u64));
}

static __always_inline void send_wait(struct wait_scratch *out, __u64 data_bytes) {
        if (!send(&waits, &out->scratch, out, sizeof out->wait + sizeof out->scratch.sample + data_bytes,
                  sizeof *out))
                __sync_fetch_and_add(&counters.ring_full, 1);
}

static __always_inline int ring_doorbell(void) {
        __u32 index = bpf_get_smp_processor_id() % MAX_DOORBELLS;
        void *doorbell = bpf_map_lookup_elem(&doorbells, &index);

        return doorbell && bpf_ringbuf_output(doorbell, &index, sizeof index, BPF_RB_FORCE_WAKEUP) >= 0;
}

/* The current thread's stack starts with the frames of tracing, whose number varies. They end where the two
 * kinds of walk part, since only one shows the scheduler's functions. Returns 0 if they never do. */
static __always_inline __u32 count_tracing_frames(void *context, struct task_struct *task) {
        __u64 with[TRACING_FRAMES] = { 0 }, without[TRACING_FRAMES] = { 0 };

        bpf_get_stack(context, with, sizeof with, 0);
        bpf_get_task_stack(task, without, sizeof without, 0);
        for (__u32 i = 0; i + 1 < TRACING_FRAMES; i++)
                for (__u32 j = 0; j + 1 < TRACING_FRAMES; j++)
                        if (without[i] == with[j] && without[i + 1] != with[j + 1])
                                return i + 1;
        return 0;
}

static __always_inline void keep_wait(void *context, struct cpu_state *cpu, struct task_struct *task,
                                      const struct ended_wait *wait, __u64 now_ns, enum whereabouts where) {
        struct wait_scratch *out = this_scratch();
        if (!out || !task_in_scope(task))
                return;

        struct sample *sample = &out->scratch.sample;
        out->wait = *wait;
        describe_thread(task, now_ns, sample);
        sample->cgroup_id = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);

        __u32 skipped = where == IN_SCHEDULER ? count_tracing_frames(context, task) : 0;
        if (where == ABOUT_TO_RUN || skipped != 0)
                sample->kernel_frame_count =
                        frames_bytes(bpf_get_task_stack(task, out->scratch.data, FRAMES_BYTES, skipped)) /
                        sizeof(__u64);
        if (where == MOVED_ON)
                sample->has_registers = 0;

        if (sample->has_registers && (!uses_doorbells || ring_doorbell()))
                cpu->awaited_task = (__u64) task;
        else
                send_wait(out, kernel_bytes(out));
}

static __always_inline void end_wait(void *context, struct cpu_state *cpu, struct task_struct *task,
                                     struct thread_state *thread, __u64 now_ns, enum whereabouts where) {
        struct ended_wait wait = { thread->times };

        thread->times.since_ns = 0;
        if (wait.times.since_ns > now_ns)
                return;
        if (wait.times.woken_ns < wait.times.since_ns || wait.times.woken_ns > now_ns)
                wait.times.woken_ns = now_ns;
        wait.blocked_ns = wait.times.woken_ns - wait.times.since_ns;
        wait.runnable_ns = now_ns - wait.times.woken_ns;

        if (!thread->listed) {
                follow_budget(cpu, now_ns);
                wait.blocked_ns = weigh(&thread->blocked, wait.blocked_ns, cpu->shift);
                wait.runnable_ns = weigh(&thread->runnable, wait.runnable_ns, cpu->shift);
                if (wait.blocked_ns == 0 && wait.runnable_ns == 0)
                        return;
                cpu->kept++;
        }
        keep_wait(context, cpu, task, &wait, now_ns, where);
}

/* The scheduler keeps the length of a turn only for its fair class. In another, this gives the wake-up. */
static __always_inline __u64 turn_start_ns(struct task_struct *task, const struct wait_times *times,
                                           __u64 now_ns) {
        __u64 earliest_ns = times->woken_ns > times->since_ns ? times->woken_ns : times->since_ns;
        __u64 ran_ns = task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;

        return earliest_ns + ran_ns < now_ns ? now_ns - ran_ns : earliest_ns;
}

/* If nothing has told of its return, a thread leaves its CPU with its last wait still open. */
static __always_inline void leave_cpu(struct cpu_state *cpu, struct task_struct *task, __u32 state,
                                      __u64 now_ns) {
        struct thread_state *thread = find_thread(task);

        if (thread && thread->times.since_ns != 0)
                end_wait(NULL, cpu, task, thread, turn_start_ns(task, &thread->times, now_ns), MOVED_ON);
        begin_wait(task, thread, state, now_ns);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments) {
        struct task_struct *previous = (void *) arguments[1], *next = (void *) arguments[2];
        __u64 start_ns = begin_timing();
        struct cpu_state *cpu = this_cpu();
        if (!cpu)
                return 0;

        /* The interrupt never came, as when another CPU rang the same doorbell. The time still counts. */
        struct wait_scratch *out = cpu->awaited_task ? this_scratch() : NULL;
        if (out) {
                cpu->awaited_task = 0;
                send_wait(out, kernel_bytes(out));
        }

        __u64 now_ns = 0, key = (__u64) previous;
        __u32 state = (__u8) arguments[0] ? TASK_RUNNING : previous->__state; /* if it was preempted */
        if (state & TASK_DEAD)
                bpf_map_delete_elem(&threads, &key);
        else if (current_in_scope(visible_pid(previous)))
                leave_cpu(cpu, previous, state, now_ns = bpf_ktime_get_ns());

        struct thread_state *thread = next->pid != 0 ? find_thread(next) : NULL;
        if (thread && thread->times.since_ns != 0)
                end_wait(NULL, cpu, next, thread, now_ns ?: bpf_ktime_get_ns(), ABOUT_TO_RUN);
        cpu->running_task = (__u64) next;
        end_timing(start_ns);
        return 0;
}

/* A kernel may not report every switch. It is global, so that its many ways are not multiplied by its
 * caller's. */
__noinline int end_unreported_wait(struct bpf_raw_tracepoint_args *context) {
        struct task_struct *task = bpf_get_current_task_btf();
        struct thread_state *thread = find_thread(task);
        struct cpu_state *cpu = this_cpu();

        if (cpu && thread && thread->times.since_ns != 0)
                end_wait(context, cpu, task, thread, bpf_ktime_get_ns(), IN_SCHEDULER);
        return 0;
}

/* The daemon attaches it to sched_exit_tp, or else to the doorbell's interrupt. */
SEC("raw_tp")
int on_return(struct bpf_raw_tracepoint_args *context) {
        struct cpu_state *cpu = this_cpu();
        __u64 current = bpf_get_current_task();
        if (!cpu)
                return 0;
        if (!uses_doorbells && cpu->running_task != current && cpu->awaited_task == 0)
                end_unreported_wait(context);
        if (cpu->awaited_task != current)
                return 0;

        struct task_struct *task = bpf_get_current_task_btf();
        __u64 start_ns = begin_timing();
        struct wait_scratch *out = this_scratch();
        cpu->awaited_task = 0;
        if (!out)
                return 0;

        /* If this is some later interrupt, the thread may have moved on. */
        struct sample *sample = &out->scratch.sample;
        __u64 *registers = (void *) bpf_task_pt_regs(task), sp = 0, pc = 0, size = kernel_bytes(out);
        bpf_probe_read_kernel(&sp, sizeof sp, registers + SAMPLE_REGISTER_SP);
        bpf_probe_read_kernel(&pc, sizeof pc, registers + SAMPLE_REGISTER_PC);
        if (sp == sample->registers[SAMPLE_REGISTER_SP] && pc == sample->registers[SAMPLE_REGISTER_PC])
                size = copy_user_side(context, &out->scratch, size);
        send_wait(out, size);
        end_timing(start_ns);
        return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments) {
        __u64 start_ns = begin_timing();
        struct thread_state *thread = find_thread((void *) arguments[0]);

        if (thread && thread->times.since_ns != 0 && thread->times.woken_ns == 0)
                thread->times.woken_ns = bpf_ktime_get_ns();
        end_timing(start_ns);
        return 0;
}

SEC("tp_btf/sched_wakeup_new")
int on_new_thread(__u64 *arguments) {
        struct task_struct *task = (void *) arguments[0];

        if (task_in_scope(task))
                begin_wait(task, find_thread(task), TASK_RUNNING, bpf_ktime_get_ns());
        return 0;
}

static __always_inline int is_on_cpu(struct task_struct *task) {
        if (bpf_core_field_exists(task->on_cpu))
                return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) != 0;
        return (__u64) task == bpf_get_current_task();
}

SEC("iter/task")
int list_open_waits(struct bpf_iter__task *context) {
        struct task_struct *task = context->task;
        if (!task || (task->__state & (TASK_DEAD | TASK_NEW)) || is_on_cpu(task))
                return 0;

        struct thread_state *thread = find_thread(task);
        if (!task_in_scope(task)) {
                if (thread)
                        thread->times.since_ns = 0;
                return 0;
        }
        if (!thread || thread->times.since_ns == 0) {
                begin_wait(task, thread, task->__state, bpf_ktime_get_ns());
                return 0;
        }
        if (adopt_only)
                return 0;

        /* All that is read from here on is good if the daemon still finds this start afterwards. */
        struct sample *sample = &listing.sample;
        listing.task = (__u64) task;
        listing.since_ns = *(volatile __u64 *) &thread->times.since_ns;
        *(volatile __u64 *) &thread->listed = 1;
        describe_thread(task, 0, sample);
        sample->cgroup_id = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
        sample->kernel_frame_count =
                frames_bytes(bpf_get_task_stack(task, listing.kernel_frames, FRAMES_BYTES, 0)) /
                sizeof(__u64);
        listing.hints = stack_hints_of(task);
        listing.own_tid = own_tid(task);
        bpf_seq_write(context->meta->seq, &listing, sizeof listing);
        return 0;
}

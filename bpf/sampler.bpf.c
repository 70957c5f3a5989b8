// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Runs on each cpu-clock tick: checks the scope, then sends the thread's registers and stacks to the ring. */

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "sample-parts.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct sampler_counters counters = { 0 };

/* The daemon sizes all the maps. */
struct {
        __uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* One slot for each CPU: a per-CPU array's values stop at 32 KiB. */
struct {
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __type(key, __u32);
        __type(value, struct scratch);
} scratches SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __type(key, __u64);
        __type(value, __u8);
} boost_cgroups SEC(".maps");

/* Every new id takes its parent's membership, which also clears one that is used again. */
SEC("raw_tp/sched_process_fork")
int inherit_scope(struct bpf_raw_tracepoint_args *context) {
        struct task_struct *parent = (void *) context->args[0], *child = (void *) context->args[1];
        __u32 child_id = visible_id(child);
        __u8 *member = scope_membership(child_id);

        if (member && child_id != 0)
                *member = in_pid_scope(visible_id(BPF_CORE_READ(parent, group_leader)));
        return 0;
}

/* So a forked worker has its frames from its first sample. */
SEC("raw_tp/sched_process_fork")
int inherit_interpreter(struct bpf_raw_tracepoint_args *context) {
        struct task_struct *child = (void *) context->args[1];
        __u32 pid = visible_pid(bpf_get_current_task_btf());
        struct interpreter *interpreter = bpf_map_lookup_elem(&interpreters, &pid);
        if (!interpreter || BPF_CORE_READ(child, group_leader) != child)
                return 0;

        pid = visible_id(child);
        bpf_map_update_elem(&interpreters, &pid, interpreter, BPF_ANY);
        interpreter = bpf_map_lookup_elem(&interpreters, &pid);
        if (interpreter)
                interpreter->salt = mix(bpf_ktime_get_ns(), pid);
        return 0;
}

static __always_inline void remove_interpreter(struct task_struct *task) {
        __u32 pid = visible_pid(task);

        /* Looking takes no lock. */
        if (bpf_map_lookup_elem(&interpreters, &pid))
                bpf_map_delete_elem(&interpreters, &pid);
}

SEC("raw_tp/sched_process_exec")
int forget_at_exec(void *context) {
        remove_interpreter(bpf_get_current_task_btf());
        return 0;
}

SEC("raw_tp/sched_process_exit")
int forget_at_exit(void *context) {
        struct task_struct *task = bpf_get_current_task_btf();

        if (BPF_CORE_READ(task, signal, live.counter) == 0)
                remove_interpreter(task);
        return 0;
}

static __always_inline int current_is_boosted(__u32 pid) {
        return settings.has_boost &&
               ((in_pid_scope(pid) & SCOPE_BOOSTED) || current_in_cgroups(&boost_cgroups));
}

/* A boost has a clock of its own, and each thread answers to one of the two. */
static __always_inline int sample_current(void *context, int is_boosted) {
        struct task_struct *task = bpf_get_current_task_btf();
        __u32 pid = visible_pid(task);
        if (!current_in_scope(pid) || current_is_boosted(pid) != is_boosted)
                return 0;

        __u32 cpu = bpf_get_smp_processor_id();
        struct scratch *scratch = bpf_map_lookup_elem(&scratches, &cpu);
        if (!scratch)
                return 0;

        struct sample *sample = &scratch->sample;
        describe_thread(task, bpf_ktime_get_ns(), sample);
        sample->cgroup_id = bpf_get_current_cgroup_id();
        sample->is_boosted = is_boosted;

        /* The context begins with the registers that the tick interrupted. */
        __u64 size = 0, pc = ((const __u64 *) context)[SAMPLE_REGISTER_PC];
        if (!sample->has_registers || pc != sample->registers[SAMPLE_REGISTER_PC])
                size = frames_bytes(bpf_get_stack(context, scratch->data, FRAMES_BYTES, 0));
        sample->kernel_frame_count = size / sizeof(__u64);
        if (sample->has_registers)
                size = copy_user_side(context, scratch, size);

        if (!send(&samples, scratch, scratch, sizeof *sample + size, sizeof *scratch))
                __sync_fetch_and_add(&counters.ring_full, 1);
        __sync_fetch_and_add(&counters.sampling_ns, bpf_ktime_get_ns() - sample->time_ns);
        return 0;
}

SEC("perf_event")
int take_sample(void *context) {
        return sample_current(context, 0);
}

SEC("perf_event")
int take_boosted_sample(void *context) {
        return sample_current(context, 1);
}

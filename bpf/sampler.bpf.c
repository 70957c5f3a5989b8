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

SEC("perf_event")
int take_sample(void *context) {
        struct task_struct *task = bpf_get_current_task_btf();
        if (!current_in_scope(visible_pid(task)))
                return 0;

        __u32 cpu = bpf_get_smp_processor_id();
        struct scratch *scratch = bpf_map_lookup_elem(&scratches, &cpu);
        if (!scratch)
                return 0;

        struct sample *sample = &scratch->sample;
        describe_thread(task, bpf_ktime_get_ns(), sample);
        sample->cgroup_id = bpf_get_current_cgroup_id();

        __u64 size = frames_bytes(bpf_get_stack(context, scratch->data, FRAMES_BYTES, 0));
        sample->kernel_frame_count = size / sizeof(__u64);
        if (sample->has_registers)
                size += copy_user_side(context, sample, scratch->data + size);

        if (!send(&samples, scratch, sizeof *sample + size, sizeof *scratch))
                __sync_fetch_and_add(&counters.ring_full, 1);
        return 0;
}

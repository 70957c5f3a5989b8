// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Runs on each cpu-clock tick: checks the scope, then sends the thread's registers and stacks to the ring. */

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel-types.h"
#include "sampler.h"
#include "stack-copy.h"

#define MAX_PID_NAMESPACE_DEPTH 33
#define MAX_CGROUP_DEPTH 32
#define FRAMES_BYTES (SAMPLE_MAX_FRAMES * sizeof(__u64))

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct sampler_settings settings = { 0 };
struct sampler_counters counters = { 0 };

struct scratch {
        struct sample sample;
        __u8 data[2 * FRAMES_BYTES + (SAMPLE_MAX_STACK_PAGES + 1UL) * SAMPLE_PAGE_BYTES];
};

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
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __uint(map_flags, BPF_F_MMAPABLE);
        __type(key, __u32);
        __type(value, struct scope_page);
} scope_pids SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __type(key, __u64);
        __type(value, __u8);
} scope_cgroups SEC(".maps");

/* The task's id as the daemon sees it; 0 if it lives outside the daemon's pid namespace. */
static __noinline __u32 visible_id(struct task_struct *task) {
        if (settings.pid_namespace_inode == 0)
                return BPF_CORE_READ(task, pid);

        struct pid *pid = BPF_CORE_READ(task, thread_pid);
        __u32 depth = BPF_CORE_READ(pid, level);
        for (__u32 level = 0; level < MAX_PID_NAMESPACE_DEPTH && level <= depth; level++) {
                struct upid *number = (void *) pid->numbers + (__u64) level * bpf_core_type_size(struct upid);
                if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace_inode)
                        return BPF_CORE_READ(number, nr);
        }
        return 0;
}

static __always_inline __u8 *scope_membership(__u32 pid) {
        __u32 index = pid / SCOPE_PIDS_PER_PAGE;
        struct scope_page *page = bpf_map_lookup_elem(&scope_pids, &index);
        __u64 offset = pid;

        barrier_var(offset);
        return page ? &page->member[offset % SCOPE_PIDS_PER_PAGE] : NULL;
}

static __always_inline int in_pid_scope(__u32 pid) {
        const __u8 *member = scope_membership(pid);
        return member && *member;
}

static __always_inline int in_cgroup_scope(void) {
        for (int level = 0; settings.has_cgroups && level < MAX_CGROUP_DEPTH; level++) {
                __u64 id = bpf_get_current_ancestor_cgroup_id(level);
                if (id == 0)
                        break;
                if (bpf_map_lookup_elem(&scope_cgroups, &id))
                        return 1;
        }
        return 0;
}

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

static __always_inline __u64 copy_frames(void *context, __u8 *to, __u64 flags) {
        long size = bpf_get_stack(context, to, FRAMES_BYTES, flags);
        __u64 count = size > 0 ? (__u64) size / sizeof(__u64) : 0;

        /* The mask changes nothing, but gives the verifier its bound. */
        barrier_var(count);
        return (count & SAMPLE_MAX_FRAMES) * sizeof(__u64);
}

SEC("perf_event")
int take_sample(void *context) {
        struct task_struct *task = bpf_get_current_task_btf();
        __u32 pid = visible_id(BPF_CORE_READ(task, group_leader));
        if (pid == 0 || !(settings.whole_host || in_pid_scope(pid) || in_cgroup_scope()))
                return 0;

        __u32 cpu = bpf_get_smp_processor_id();
        struct scratch *scratch = bpf_map_lookup_elem(&scratches, &cpu);
        if (!scratch)
                return 0;

        struct sample *sample = &scratch->sample;
        __builtin_memset(sample, 0, __builtin_offsetof(struct sample, registers));
        sample->time_ns = bpf_ktime_get_ns();
        sample->cgroup_id = bpf_get_current_cgroup_id();
        sample->pid = pid;
        sample->tid = visible_id(task);
        sample->cpu = cpu;
        bpf_get_current_comm(sample->comm, sizeof sample->comm);

        __u64 size = copy_frames(context, scratch->data, 0);
        sample->kernel_frame_count = size / sizeof(__u64);

        if (BPF_CORE_READ(task, mm) && !(BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER))) {
                __u64 user_size = copy_frames(context, scratch->data + size, BPF_F_USER_STACK);
                sample->user_frame_count = user_size / sizeof(__u64);
                size += user_size;

                sample->has_registers = 1;
                bpf_probe_read_kernel(sample->registers, sizeof sample->registers,
                                      (void *) bpf_task_pt_regs(task));
                size += copy_stacks(task, sample, scratch->data + size);
        }

        size += sizeof *sample;
        barrier_var(size);
        if (size > sizeof *scratch)
                return 0;

        /* Below the mark, the daemon's timer collects the samples. */
        __u64 waiting = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA);
        __u64 wake = waiting + size >= settings.wake_bytes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
        if (bpf_ringbuf_output(&samples, scratch, size, wake) < 0)
                __sync_fetch_and_add(&counters.ring_full, 1);
        return 0;
}

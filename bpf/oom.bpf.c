// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Notices OOM kills. The tracepoint mark_victim alone will not do: on older kernels it has only a pid, and it
 * also fires for a task that was exiting anyway. For a real kill, the killer sends SIGKILL just before, with
 * no change of CPU in between, and that tracepoint has the task. */

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "oom.h"
#include "scope.h"

#define SIGKILL 9
#define SEND_SIG_PRIV 1
#define TRACE_SIGNAL_DELIVERED 0
/* The kernel's number for no limit is far above this. */
#define MAX_LIMIT_PAGES (1LL << 40)

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct kernfs_node___named {
        const char *name;
} RELOCATED;

struct cgroup___controlled {
        struct cgroup_subsys_state *subsys[1];
} RELOCATED;

enum cgroup_subsys_id {
        memory_cgrp_id
};

struct page_counter {
        struct {
                long long counter;
        } RELOCATED usage;
        unsigned long max;
} RELOCATED;

struct mem_cgroup {
        struct page_counter memory;
} RELOCATED;

struct sent_kill {
        __u64 killer, task;
        __u32 host_tid, pid;
};

/* The killer holds the kernel's one lock for OOM kills. */
struct oom_victim victim = { 0 };
__u64 ring_full = 0;

struct {
        __uint(type, BPF_MAP_TYPE_RINGBUF);
} victims SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
        __uint(max_entries, 1);
        __type(key, __u32);
        __type(value, struct sent_kill);
} sent_kills SEC(".maps");

static __always_inline struct sent_kill *last_sent(void) {
        __u32 zero = 0;
        return bpf_map_lookup_elem(&sent_kills, &zero);
}

/* A process that is dying already, as when its whole group is killed after it, is delivered no second one. */
SEC("tp_btf/signal_generate")
int on_signal(__u64 *arguments) {
        if ((int) arguments[0] != SIGKILL || arguments[1] != SEND_SIG_PRIV ||
            (int) arguments[4] != TRACE_SIGNAL_DELIVERED)
                return 0;

        struct task_struct *task = (void *) arguments[2];
        struct sent_kill *sent = last_sent();
        if (sent && task_in_scope(task))
                *sent = (struct sent_kill){ bpf_get_current_task(), (__u64) task, task->pid,
                                            visible_pid(task) };
        return 0;
}

static __always_inline struct mem_cgroup *memory_of(struct cgroup *cgroup) {
        struct mem_cgroup *memory = NULL;
        if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
                return NULL;

        /* A controller's state begins with the common part. */
        __u64 offset = bpf_core_field_offset(struct cgroup___controlled, subsys) +
                       bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id) * sizeof(void *);
        bpf_probe_read_kernel(&memory, sizeof(void *), (void *) cgroup + offset);
        return memory;
}

static __s64 least_room_pages;
static __u64 names_bytes;

/* Returns whether its name fits. It is global, so that the verifier sees it once. */
__noinline int note_cgroup(__u64 address, __u32 level) {
        struct cgroup *cgroup = (void *) address;
        struct mem_cgroup *memory = memory_of(cgroup);

        if (bpf_core_type_exists(struct mem_cgroup) && memory) {
                __s64 limit_pages = BPF_CORE_READ(memory, memory.max);
                __s64 room_pages = limit_pages - BPF_CORE_READ(memory, memory.usage.counter);
                if (limit_pages < MAX_LIMIT_PAGES && room_pages < least_room_pages) {
                        least_room_pages = room_pages;
                        victim.limit_pages = limit_pages;
                        victim.limited_level = level;
                }
        }

        struct kernfs_node___named *node = (void *) BPF_CORE_READ(cgroup, kn);
        const char *name = BPF_CORE_READ(node, name);
        __u64 used_bytes = names_bytes;
        if (used_bytes > OOM_NAMES_BYTES)
                return 0;

        long size = bpf_probe_read_kernel_str(victim.names + used_bytes, OOM_NAME_BYTES, name);
        names_bytes += size > 0 ? size : 0;
        return size > 0;
}

/* The cgroup may be gone before the daemon runs. */
static __always_inline int note_cgroups(struct task_struct *task) {
        struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

        least_room_pages = MAX_LIMIT_PAGES;
        names_bytes = victim.limit_pages = 0;
        for (__u32 level = 0; level < MAX_CGROUP_DEPTH; level++) {
                struct cgroup *parent = (void *) BPF_CORE_READ(cgroup, self.parent);
                if (!parent)
                        return 1;
                if (!note_cgroup((__u64) cgroup, level))
                        break;
                cgroup = parent;
        }
        return 0;
}

SEC("raw_tp/mark_victim")
int on_victim(struct bpf_raw_tracepoint_args *context) {
        struct sent_kill *sent = last_sent();
        __u64 task_or_tid = context->args[0];
        if (!sent || sent->killer != bpf_get_current_task() ||
            (task_or_tid != sent->task && task_or_tid != sent->host_tid))
                return 0;

        struct task_struct *task = (void *) sent->task;
        long frames_bytes = bpf_get_stack(context, victim.killer_frames, sizeof victim.killer_frames, 0);
        sent->killer = 0;
        victim.time_ns = bpf_ktime_get_ns();
        victim.pid = sent->pid;
        victim.frame_count = frames_bytes > 0 ? (__u64) frames_bytes / sizeof(__u64) : 0;
        victim.has_cgroup = note_cgroups(task);
        BPF_CORE_READ_STR_INTO(&victim.comm, task, group_leader, comm);

        __u64 size = __builtin_offsetof(struct oom_victim, names) + names_bytes;
        barrier_var(size);
        if (size > sizeof victim || bpf_ringbuf_output(&victims, &victim, size, 0) < 0)
                __sync_fetch_and_add(&ring_full, 1);
        return 0;
}

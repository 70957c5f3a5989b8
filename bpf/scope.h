/* Which threads are recorded. Every object that includes this is given the same two maps. */
#pragma once

#include "kernel-types.h"
#include "sampler.h"

#define MAX_PID_NAMESPACE_DEPTH 33
#define MAX_CGROUP_DEPTH 32

const volatile struct sampler_settings settings = { 0 };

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

/* Gives SCOPE_MEMBER and SCOPE_BOOSTED. */
static __always_inline __u8 in_pid_scope(__u32 pid) {
        const __u8 *member = scope_membership(pid);
        return member ? *member : 0;
}

static __always_inline int current_in_cgroups(void *cgroups) {
        for (int level = 0; level < MAX_CGROUP_DEPTH; level++) {
                __u64 id = bpf_get_current_ancestor_cgroup_id(level);
                if (id == 0)
                        break;
                if (bpf_map_lookup_elem(cgroups, &id))
                        return 1;
        }
        return 0;
}

static __always_inline __u32 visible_pid(struct task_struct *task) {
        return settings.pid_namespace_inode == 0 ? task->tgid : visible_id(task->group_leader);
}

static __always_inline int current_in_scope(__u32 pid) {
        return pid != 0 && (settings.whole_host || in_pid_scope(pid) ||
                            (settings.has_cgroups && current_in_cgroups(&scope_cgroups)));
}

/* Slower, but for any task. */
static __always_inline int task_in_scope(struct task_struct *task) {
        __u32 pid = visible_pid(task);
        if (pid == 0 || settings.whole_host || in_pid_scope(pid))
                return pid != 0;
        if (!settings.has_cgroups)
                return 0;

        struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
        for (int level = 0; cgroup && level < MAX_CGROUP_DEPTH; level++) {
                __u64 id = BPF_CORE_READ(cgroup, kn, id);
                if (bpf_map_lookup_elem(&scope_cgroups, &id))
                        return 1;
                /* A cgroup begins with `self`. */
                cgroup = (struct cgroup *) BPF_CORE_READ(cgroup, self.parent);
        }
        return 0;
}

/* The few kernel fields that the programs read. libbpf finds their offsets in the running kernel's BTF. */
#pragma once

#include <linux/types.h>

#define RELOCATED __attribute__((preserve_access_index))

#define PF_IO_WORKER 0x00000010
#define PF_USER_WORKER 0x00004000
#define PF_KTHREAD 0x00200000

#define TASK_RUNNING 0
#define TASK_UNINTERRUPTIBLE 0x0002
#define TASK_DEAD 0x0080
#define TASK_NOLOAD 0x0400
#define TASK_NEW 0x0800

struct kernfs_node {
        __u64 id;
} RELOCATED;

struct cgroup_subsys_state {
        struct cgroup_subsys_state *parent;
} RELOCATED;

struct cgroup {
        struct cgroup_subsys_state self;
        struct kernfs_node *kn;
} RELOCATED;

struct css_set {
        struct cgroup *dfl_cgrp;
} RELOCATED;

struct ns_common {
        unsigned int inum;
} RELOCATED;

struct pid_namespace {
        struct ns_common ns;
} RELOCATED;

struct upid {
        int nr;
        struct pid_namespace *ns;
} RELOCATED;

struct pid {
        unsigned int level;
        struct upid numbers[1];
} RELOCATED;

struct mm_struct {
        unsigned long start_stack;
} RELOCATED;

#ifdef __TARGET_ARCH_arm64
struct thread_struct {
        struct {
                unsigned long tp_value;
        } RELOCATED uw;
} RELOCATED;
#define THREAD_POINTER thread.uw.tp_value
#else
struct thread_struct {
        unsigned long fsbase;
} RELOCATED;
#define THREAD_POINTER thread.fsbase
#endif

struct sched_entity {
        __u64 sum_exec_runtime;
        __u64 prev_sum_exec_runtime;
} RELOCATED;

typedef struct {
        int counter;
} RELOCATED atomic_t;

struct signal_struct {
        atomic_t live;
} RELOCATED;

struct task_struct {
        unsigned int __state;
        unsigned int flags;
        int on_cpu; /* only with CONFIG_SMP, and not always of this size */
        struct sched_entity se;
        char comm[16];
        struct css_set *cgroups;
        int pid;
        int tgid;
        struct task_struct *group_leader;
        struct pid *thread_pid;
        struct mm_struct *mm;
        struct signal_struct *signal;
        unsigned long sas_ss_sp;
        unsigned long sas_ss_size;
        struct thread_struct thread;
} RELOCATED;

struct kernel_clone_args {
        __u32 user_worker : 1;
} RELOCATED;

struct bpf_iter_meta {
        struct seq_file *seq;
} RELOCATED;

struct bpf_iter__task {
        struct bpf_iter_meta *meta;
        struct task_struct *task;
} RELOCATED;

// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Captures the interpreter frames of a thread that is about to write a user event. The kernel runs no program
 * on those tracepoints, and the code behind them can't be probed, so the hook is the system call's entry. */

#include <asm/unistd.h>
#include <linux/bpf.h>
#include <linux/magic.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "event-frames.h"
#include "sample-parts.h"

/* Its place in struct pt_regs. */
#ifdef __TARGET_ARCH_arm64
#define FIRST_ARGUMENT 0
#else
#define FIRST_ARGUMENT 14
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 dropped = 0;
__u64 spent_ns = 0;

struct super_block {
        unsigned long s_magic;
} RELOCATED;

struct inode {
        struct super_block *i_sb;
} RELOCATED;

struct file {
        struct inode *f_inode;
} RELOCATED;

struct fdtable {
        unsigned int max_fds;
        struct file **fd;
} RELOCATED;

struct files_struct {
        struct fdtable *fdt;
} RELOCATED;

struct task_struct___with_files {
        struct files_struct *files;
} RELOCATED;

struct event_scratch {
        struct event_frames header;
        struct scratch scratch;
};

/* The daemon sizes both. */
struct {
        __uint(type, BPF_MAP_TYPE_RINGBUF);
} frames SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __type(key, __u32);
        __type(value, struct event_scratch);
} scratches SEC(".maps");

static __always_inline int is_write(__u64 call) {
        return call == __NR_write || call == __NR_writev || call == __NR_pwrite64 || call == __NR_pwritev ||
               call == __NR_pwritev2;
}

static __always_inline int is_in_tracefs(struct task_struct *task, __u32 fd) {
        struct fdtable *table = BPF_CORE_READ((struct task_struct___with_files *) task, files, fdt);
        struct file *file = NULL;

        if (fd >= BPF_CORE_READ(table, max_fds))
                return 0;
        bpf_probe_read_kernel(&file, sizeof(__u64), BPF_CORE_READ(table, fd) + fd);
        return BPF_CORE_READ(file, f_inode, i_sb, s_magic) == TRACEFS_MAGIC;
}

SEC("raw_tp/sys_enter")
int on_system_call(struct bpf_raw_tracepoint_args *context) {
        if (!is_write(context->args[1]))
                return 0;

        struct task_struct *task = bpf_get_current_task_btf();
        __u32 pid = visible_pid(task), cpu = bpf_get_smp_processor_id(), fd = 0;
        if (!bpf_map_lookup_elem(&interpreters, &pid))
                return 0;
        bpf_probe_read_kernel(&fd, sizeof fd, (__u64 *) context->args[0] + FIRST_ARGUMENT);
        if (!is_in_tracefs(task, fd) || !current_in_scope(pid))
                return 0;

        struct event_scratch *out = bpf_map_lookup_elem(&scratches, &cpu);
        if (!out)
                return 0;

        __u64 start_ns = bpf_ktime_get_ns();
        out->header.dropped_before = dropped;
        describe_thread(task, start_ns, &out->scratch.sample);
        out->scratch.walk.hints = stack_hints_of(task);
        __u64 used = begin_interpreted(&out->scratch) ? append_interpreted(&out->scratch, 0) : 0;
        if (!send(&frames, &out->scratch, out, sizeof out->header + sizeof out->scratch.sample + used,
                  sizeof *out))
                __sync_fetch_and_add(&dropped, 1);
        __sync_fetch_and_add(&spent_ns, bpf_ktime_get_ns() - start_ns);
        return 0;
}

// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Lets a CPU's clock write a perf sample only in a task of the pid scope, so that no other stack is copied.
 * It reads no memory, of the kernel or of a process: so it needs no BTF, and loads where the sampler can't.
 */

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "gate.h"

/* What it inherited is all there is to know, even if its pid still bears the marks of an earlier process. */
#define BIRTH_IS_FINAL 4
#define BIRTH_FLAGS (GATE_MARKS | BIRTH_IS_FINAL)
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct gate gate = { 0 };

static __always_inline volatile __u64 *birth_of(__u64 task) {
        return &gate.births[task * GOLDEN_RATIO >> (64 - GATE_BIRTH_BITS)];
}

static __always_inline __u64 current_marks(void) {
        __u64 task = bpf_get_current_task(), birth = *birth_of(task);

        if ((birth & ~(__u64) BIRTH_FLAGS) != task)
                birth = 0;
        if (!(birth & BIRTH_IS_FINAL))
                birth |= gate_marks_of_pid(&gate, bpf_get_current_pid_tgid() >> 32);
        return birth & GATE_MARKS;
}

/* Unlike sched_process_fork, this also sees io_uring's workers, which may get a dead task's address. */
SEC("raw_tp/task_newtask")
int inherit_marks(struct bpf_raw_tracepoint_args *context) {
        __u64 task = context->args[0], final = gate.is_settled ? BIRTH_IS_FINAL : 0;

        *birth_of(task) = task | final | current_marks();
        return 0;
}

SEC("perf_event")
int pass_members(void *context) {
        return current_marks() == GATE_MEMBER;
}

SEC("perf_event")
int pass_boosted(void *context) {
        return (current_marks() & GATE_BOOSTED) != 0;
}

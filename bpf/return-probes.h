/* A return probe puts the address of a trampoline in place of a call's return address, where it would end the
 * walk. The kernel keeps the true one, and this puts it back into the copy of the stack. */
#pragma once

#include "kernel-types.h"
#include "scratch.h"

/* Calls with a return probe that a thread is in at once. */
#define MAX_PROBED_RETURNS 8

struct return_instance {
        unsigned long stack;
        unsigned long orig_ret_vaddr;
        struct return_instance *next;
} RELOCATED;

struct uprobe_task {
        struct return_instance *return_instances;
} RELOCATED;

struct xol_area {
        unsigned long vaddr;
} RELOCATED;

struct uprobes_state {
        struct xol_area *xol_area;
} RELOCATED;

struct mm_struct___with_uprobes {
        struct uprobes_state uprobes_state;
} RELOCATED;

struct task_struct___with_uprobes {
        struct uprobe_task *utask;
        struct mm_struct___with_uprobes *mm;
} RELOCATED;

/* `copy_offset` is the current stack's in the data. On aarch64 the kernel does not know where a function has
 * saved its link register, so nothing is found. */
VERIFIED_ONCE int restore_return_addresses(struct scratch *scratch, __u64 copy_offset) {
        const struct task_struct___with_uprobes *task = (void *) bpf_get_current_task();
        if (!scratch || copy_offset > FRAMES_BYTES || !bpf_core_field_exists(task->utask))
                return 0;

        const struct uprobe_task *probed = BPF_CORE_READ(task, utask);
        if (!probed)
                return 0;

        const struct sample_stack *stack = &scratch->sample.stacks[STACK_CURRENT];
        const struct return_instance *call = BPF_CORE_READ(probed, return_instances);
        __u64 trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
        for (int i = 0; i < MAX_PROBED_RETURNS && call; i++, call = BPF_CORE_READ(call, next)) {
                __u64 offset = BPF_CORE_READ(call, stack) - stack->address;
                barrier_var(offset);
                if (offset > MAX_COPY_BYTES - sizeof(__u64) || offset + sizeof(__u64) > stack->size)
                        continue;

                __u64 *word = (void *) (scratch->data + copy_offset + offset);
                if (*word == trampoline)
                        *word = BPF_CORE_READ(call, orig_ret_vaddr);
        }
        return 0;
}

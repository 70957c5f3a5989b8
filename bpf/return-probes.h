/* A return probe puts the address of a trampoline in place of a call's return address, where it would end the
 * walk. The kernel keeps the true one, and this puts it back into the copy of the stack. A thread that
 * runs in the kernel's page for probes is likewise put back where it would be without them. */
#pragma once

#include "scope.h"
#include "scratch.h"

/* Calls with a return probe that a thread is in at once. */
#define MAX_PROBED_RETURNS 8
/* The trampoline takes one slot of that page, and so does each probed instruction while it is stepped over.
 */
#define SLOT_BYTES 128
#define MAX_INSTRUCTION_BYTES 15
#define MAX_TRAMPOLINE_PUSHED_BYTES 24

struct uprobes_state {
        void *xol_area;
} RELOCATED;

struct mm_struct___with_uprobes {
        struct uprobes_state uprobes_state;
} RELOCATED;

struct task_struct___with_uprobes {
        void *utask;
        struct mm_struct___with_uprobes *mm;
} RELOCATED;

static __always_inline __u64 word_at(__u64 object, __u64 offset) {
        __u64 word;

        bpf_probe_read_kernel(&word, sizeof word, (void *) (object + offset));
        return word;
}

static __always_inline void restore_registers(__u64 *registers, __u64 probed, __u64 call, __u64 trampoline) {
        const volatile struct return_probe_layout *layout = &settings.return_probes;
        __u64 pc = registers[SAMPLE_REGISTER_PC], slot = word_at(probed, layout->slot);

        if (slot != 0 && pc - slot <= MAX_INSTRUCTION_BYTES)
                registers[SAMPLE_REGISTER_PC] = word_at(probed, layout->probed_pc) + (pc - slot);
        if (call == 0 || pc - trampoline >= SLOT_BYTES)
                return;

        __u64 sp = word_at(call, layout->sp) + SAMPLE_CALL_PUSHED_BYTES;
        if (sp - registers[SAMPLE_REGISTER_SP] <= MAX_TRAMPOLINE_PUSHED_BYTES) {
                registers[SAMPLE_REGISTER_PC] = word_at(call, layout->return_address);
                registers[SAMPLE_REGISTER_SP] = sp;
        }
}

/* `copy_offset` is the current stack's in the data. On aarch64 the kernel does not know where a function has
 * saved its link register, so nothing is found. */
VERIFIED_ONCE int restore_return_addresses(struct scratch *scratch, __u64 copy_offset) {
        const struct task_struct___with_uprobes *task = (void *) bpf_get_current_task();
        const volatile struct return_probe_layout *layout = &settings.return_probes;
        if (!scratch || copy_offset > FRAMES_BYTES || !layout->is_known ||
            !bpf_core_field_exists(task->utask))
                return 0;

        __u64 probed = (__u64) BPF_CORE_READ(task, utask);
        if (probed == 0)
                return 0;

        const struct sample_stack *stack = &scratch->sample.stacks[STACK_CURRENT];
        __u64 call = word_at(probed, layout->calls);
        __u64 trampoline =
                word_at((__u64) BPF_CORE_READ(task, mm, uprobes_state.xol_area), layout->trampoline);
        restore_registers(scratch->sample.registers, probed, call, trampoline);
        for (int i = 0; i < MAX_PROBED_RETURNS && call != 0; i++, call = word_at(call, layout->next)) {
                __u64 offset = word_at(call, layout->sp) - stack->address;
                barrier_var(offset);
                if (offset > MAX_COPY_BYTES - sizeof(__u64) || offset + sizeof(__u64) > stack->size)
                        continue;

                __u64 *word = (void *) (scratch->data + copy_offset + offset);
                if (*word == trampoline)
                        *word = word_at(call, layout->return_address);
        }
        return 0;
}

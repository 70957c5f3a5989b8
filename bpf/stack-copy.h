/* Copies the live parts of the current thread's user stacks. */
#pragma once

#include "kernel-types.h"
#include "scratch.h"
#include "stack-places.h"

/* Keeps the stacks within MAX_COPY_BYTES, however many kernel frames come before them. */
#define LAST_PAGE_OFFSET (FRAMES_BYTES + MAX_COPY_BYTES - SAMPLE_PAGE_BYTES)

static __always_inline struct stack_hints stack_hints_of(struct task_struct *task) {
        const struct mm_struct *memory = task->mm;

        return (struct stack_hints){ .start_stack = memory ? memory->start_stack : 0,
                                     .thread_pointer = task->THREAD_POINTER,
                                     .alternate_base = task->sas_ss_sp,
                                     .alternate_size = task->sas_ss_size };
}

/* Appends the stack to the `used` bytes of the data, and cuts it to the room that is left. It goes page by
 * page, since pages that were never touched cannot be read. */
VERIFIED_ONCE int copy_stack(struct scratch *scratch, struct sample_stack *stack, __u64 used) {
        if (!scratch || !stack)
                return 0;

        __u64 size = 0, piece = SAMPLE_PAGE_BYTES - stack->address % SAMPLE_PAGE_BYTES;
        __u32 missing = 0;
        for (__u32 page = 0; page <= SAMPLE_MAX_STACK_PAGES && size < stack->size; page++) {
                __u64 offset = used + size;
                barrier_var(offset);
                barrier_var(piece);
                if (offset > LAST_PAGE_OFFSET || piece > SAMPLE_PAGE_BYTES)
                        break;

                /* The sign bit is taken without a branch, which keeps the verifier's work linear. */
                __u64 result =
                        bpf_probe_read_user(scratch->data + offset, piece, (void *) (stack->address + size));
                missing |= (__u32) (result >> 63) << page;
                size += piece;
                piece = SAMPLE_PAGE_BYTES;
        }
        if (size < stack->size)
                stack->size = size;
        stack->missing_pages = missing;
        return 0;
}

/* Appends them to the `used` bytes of the data. Returns the bytes used then. */
static __always_inline __u64 copy_stacks(struct scratch *scratch, __u64 used) {
        for (int index = 0; index < STACK_COUNT; index++) {
                copy_stack(scratch, &scratch->sample.stacks[index], used);
                used += scratch->sample.stacks[index].size;
        }
        return used;
}

/* Copies the live part of the current thread's user stack. */
#pragma once

/* A thread's stack is rarely larger; a greater distance means that the stack lies somewhere else. */
#define MAX_STACK_DEPTH_BYTES (8UL << 20)
/* For coroutines and the like, whose end is not known. */
#define UNKNOWN_STACK_PAGES 8
#define ALTERNATE_STACK_PAGES 7

/* Where struct ucontext has uc_stack and the interrupted stack pointer, and how it is aligned. */
#define UCONTEXT_STACK_OFFSET 16
#ifdef __TARGET_ARCH_arm64
#define UCONTEXT_SP_OFFSET 432
/* Nothing below the stack pointer is live. */
#define RED_ZONE_BYTES 0
#else
#define UCONTEXT_SP_OFFSET 160
/* An epilogue's unwind rules still point at the registers that it has popped. */
#define RED_ZONE_BYTES 128
#endif
#define UCONTEXT_ALIGNMENT 16
/* The vector state above the context is at most this large. */
#define MAX_SIGNAL_FRAME_BYTES 12288

/* Page by page, since pages that were never touched cannot be read. Returns the bytes written. */
static __always_inline __u32 copy_pages(__u8 *to, __u64 sp, __u64 end, __u32 max_pages,
                                        struct sample_stack *stack) {
        __u64 start = (sp - RED_ZONE_BYTES) & ~7UL;
        __u64 head = SAMPLE_PAGE_BYTES - (start & (SAMPLE_PAGE_BYTES - 1));
        __u32 missing = 0;

        barrier_var(head);
        if (head > SAMPLE_PAGE_BYTES)
                return 0;
        missing |= (__u64) bpf_probe_read_user(to, head, (void *) start) >> 63;

        __u64 size = head;
        for (__u32 page = 0; page < max_pages && start + size < end; page++) {
                /* The sign bit is taken without a branch, which keeps the verifier's work linear. */
                __u64 result = bpf_probe_read_user(to + size, SAMPLE_PAGE_BYTES, (void *) (start + size));
                missing |= (__u32) (result >> 63) << (page + 1);
                size += SAMPLE_PAGE_BYTES;
        }

        stack->address = start;
        stack->size = size < end - start ? size : (end - start + 7) & ~7UL;
        stack->missing_pages = missing;
        return stack->size;
}

/* The main thread's stack ends at start_stack; glibc and musl put a thread's pointer just above its own. */
static __always_inline __u64 stack_end(struct task_struct *task, __u64 sp) {
        const struct mm_struct *memory = task->mm;
        __u64 to_start = (memory ? memory->start_stack : 0) - sp;
        __u64 to_thread_pointer = task->THREAD_POINTER - sp;
        __u64 depth = to_start < to_thread_pointer ? to_start : to_thread_pointer;

        return sp + (depth <= MAX_STACK_DEPTH_BYTES ? depth + 16 : UNKNOWN_STACK_PAGES * SAMPLE_PAGE_BYTES);
}

/* The first signal frame is the highest one that names the alternate stack itself. */
static __always_inline __u64 interrupted_stack_pointer(__u64 base, __u64 size) {
        __u64 context = (base + size - UCONTEXT_SP_OFFSET - 8) & ~(UCONTEXT_ALIGNMENT - 1UL);

        for (__u32 step = 0; step < MAX_SIGNAL_FRAME_BYTES / UCONTEXT_ALIGNMENT; step++) {
                __u64 named[3] = { 0 }, sp = 0; /* ss_sp, ss_flags, ss_size */

                bpf_probe_read_user(named, sizeof named, (void *) (context + UCONTEXT_STACK_OFFSET));
                __u64 difference = (named[0] ^ base) | (named[2] ^ size);
                barrier_var(difference);
                if (difference == 0) {
                        bpf_probe_read_user(&sp, sizeof sp, (void *) (context + UCONTEXT_SP_OFFSET));
                        return sp;
                }
                context -= UCONTEXT_ALIGNMENT;
        }
        return 0;
}

/* Writes at most SAMPLE_MAX_STACK_PAGES + 1 pages. Returns the bytes used. */
static __always_inline __u32 copy_stacks(struct task_struct *task, struct sample *sample, __u8 *to) {
        __u64 sp = sample->registers[SAMPLE_REGISTER_SP];
        __u64 alternate_base = task->sas_ss_sp, alternate_size = task->sas_ss_size;

        if (sp - alternate_base >= alternate_size)
                return copy_pages(to, sp, stack_end(task, sp), SAMPLE_MAX_STACK_PAGES, &sample->stacks[0]);

        __u64 interrupted_sp = interrupted_stack_pointer(alternate_base, alternate_size);
        copy_pages(to, sp, alternate_base + alternate_size, ALTERNATE_STACK_PAGES, &sample->stacks[0]);

        /* Read back, so that the verifier sees one range and not one for each way out of the loop. */
        __u64 used = *(volatile __u32 *) &sample->stacks[0].size;
        barrier_var(used);
        if (used > (ALTERNATE_STACK_PAGES + 1) * SAMPLE_PAGE_BYTES)
                return 0;
        if (interrupted_sp == 0)
                return used;
        return used + copy_pages(to + used, interrupted_sp, stack_end(task, interrupted_sp),
                                 SAMPLE_MAX_STACK_PAGES - ALTERNATE_STACK_PAGES - 1, &sample->stacks[1]);
}

/* Tells what copy_stacks() would take first, for a thread whose memory has to be read from outside. */
static __always_inline void locate_stack(struct task_struct *task, __u64 sp, struct sample_stack *stack) {
        __u64 alternate_base = task->sas_ss_sp, alternate_size = task->sas_ss_size;
        __u64 end =
                sp - alternate_base < alternate_size ? alternate_base + alternate_size : stack_end(task, sp);

        stack->address = (sp - RED_ZONE_BYTES) & ~7UL;
        __u64 size = (end - stack->address + 7) & ~7UL, max_size = SAMPLE_MAX_STACK_PAGES * SAMPLE_PAGE_BYTES;
        stack->size = size < max_size ? size : max_size;
}

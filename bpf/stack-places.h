/* Finds where the live parts of a thread's user stacks lie. */
#pragma once

#include "go-thread.h"
#include "walk.h"

/* A thread's stack is rarely larger; a greater distance means that the stack lies somewhere else. */
#define MAX_STACK_DEPTH_BYTES (8UL << 20)
/* For coroutines and the like, whose end is not known. */
#define UNKNOWN_STACK_PAGES 8UL
#define ALTERNATE_STACK_PAGES 7UL

/* Where struct ucontext has uc_stack and the interrupted stack pointer, and how it is aligned. */
#define UCONTEXT_STACK_OFFSET 16
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define UCONTEXT_SP_OFFSET 432
/* Go keeps a frame's record here. */
#define RED_ZONE_BYTES 8
#else
#define UCONTEXT_SP_OFFSET 160
/* An epilogue's unwind rules still point at the registers that it has popped. */
#define RED_ZONE_BYTES 128
#endif
#define UCONTEXT_ALIGNMENT 16
/* The vector state above the context is at most this large. */
#define MAX_SIGNAL_FRAME_BYTES 12288

/* The first page is only a part of one, and comes on top of `max_pages`. */
INLINED void place_stack(struct sample_stack *stack, __u64 sp, __u64 end, __u64 max_pages) {
        __u64 start = (sp - RED_ZONE_BYTES) & ~7UL, size = (end - start + 7) & ~7UL;
        __u64 max_size = (max_pages + 1) * SAMPLE_PAGE_BYTES - start % SAMPLE_PAGE_BYTES;

        stack->address = start;
        stack->size = (__u32) (size < max_size ? size : max_size);
}

/* The main thread's stack ends at start_stack; glibc and musl put a thread's pointer just above its own. */
INLINED __u64 stack_end(const struct stack_hints *hints, __u64 sp) {
        __u64 to_start = hints->start_stack - sp, to_thread_pointer = hints->thread_pointer - sp;
        __u64 depth = to_start < to_thread_pointer ? to_start : to_thread_pointer;

        return sp + (depth <= MAX_STACK_DEPTH_BYTES ? depth + 16 : UNKNOWN_STACK_PAGES * SAMPLE_PAGE_BYTES);
}

/* The first signal frame is the highest one that names the alternate stack itself. Returns its distance from
 * that stack's end, or 0. */
VERIFIED_ONCE int find_signal_context(const struct stack_hints *hints) {
        if (!hints)
                return 0;

        __u64 end = hints->alternate_base + hints->alternate_size;
        __u64 context = (end - UCONTEXT_SP_OFFSET - 8) & ~(UCONTEXT_ALIGNMENT - 1UL);
        for (__u32 step = 0; step < MAX_SIGNAL_FRAME_BYTES / UCONTEXT_ALIGNMENT; step++) {
                __u64 named[3] = { 0 }; /* ss_sp, ss_flags, ss_size */

                read_memory(hints, named, sizeof named, context + UCONTEXT_STACK_OFFSET);
                /* One branch keeps the verifier's work small. */
                volatile __u64 difference =
                        (named[0] ^ hints->alternate_base) | (named[2] ^ hints->alternate_size);
                if (difference == 0)
                        return (int) (end - context);
                context -= UCONTEXT_ALIGNMENT;
        }
        return 0;
}

/* `stack` is for the one that the thread runs on, signal handlers aside. */
INLINED void place_go_stacks(const struct stack_hints *hints, struct sample *sample,
                             struct sample_stack *stack, __u64 sp) {
        const struct go_thread *go = &sample->go;
        int is_on_goroutine = sp - go->start < go->end - go->start;
        __u64 system_end = go->system_end ?: stack_end(hints, is_on_goroutine ? go->system_sp : sp);
        __u64 resting_sp = is_on_goroutine
                                   ? go->system_sp
                                   : go_resting_sp(hints, go, sp, sample->registers[SAMPLE_REGISTER_FP]);

        place_stack(stack, sp, is_on_goroutine ? go->end : system_end, SAMPLE_MAX_STACK_PAGES);
        if (resting_sp != 0)
                place_stack(&sample->stacks[STACK_RESTING], resting_sp,
                            is_on_goroutine ? system_end : go->end, SAMPLE_MAX_STACK_PAGES);
}

/* Fills in the addresses and sizes of the stacks, and `go`, from the registers. */
VERIFIED_ONCE int place_stacks(const struct stack_hints *hints, struct sample *sample) {
        if (!hints || !sample)
                return 0;

        struct sample_stack *stack = &sample->stacks[STACK_CURRENT];
        __u64 sp = sample->registers[SAMPLE_REGISTER_SP];
        if (sp - hints->alternate_base < hints->alternate_size) {
                __u64 end = hints->alternate_base + hints->alternate_size;
                place_stack(stack, sp, end, ALTERNATE_STACK_PAGES);

                __u64 distance = (__u32) find_signal_context(hints);
                if (distance == 0 || !read_words(hints, &sp, 1, end - distance + UCONTEXT_SP_OFFSET))
                        return 0;
                stack = &sample->stacks[STACK_INTERRUPTED];
        }

        if (may_be_go_thread(hints) && go_thread_find(hints, sample))
                place_go_stacks(hints, sample, stack, sp);
        else
                place_stack(stack, sp, stack_end(hints, sp), SAMPLE_MAX_STACK_PAGES);
        return 0;
}

/* Takes what an interpreter's walker knows of the current stack. */
INLINED void adjust_stacks(const struct walk *walk, struct sample *sample) {
        struct sample_stack *stacks = sample->stacks;
        __u64 sp = sample->registers[SAMPLE_REGISTER_SP], end = walk->stack_end;
        if (stacks[STACK_INTERRUPTED].size != 0 || stacks[STACK_RESTING].size != 0)
                return;

        if (end - sp <= MAX_STACK_DEPTH_BYTES)
                place_stack(&stacks[STACK_CURRENT], sp, end, SAMPLE_MAX_STACK_PAGES);
        else
                end = stack_end(&walk->hints, sp);
        if (sp <= walk->hole_start && walk->hole_start < walk->hole_end && walk->hole_end < end) {
                place_stack(&stacks[STACK_CURRENT], sp, walk->hole_start, SAMPLE_MAX_STACK_PAGES);
                place_stack(&stacks[STACK_RESTING], walk->hole_end, end, SAMPLE_MAX_STACK_PAGES);
        }
}

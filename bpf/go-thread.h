/* Reads what the runtime of Go 1.18 or later knows of a thread. Go runs a goroutine on one stack, and the
 * runtime and C code on the thread's system stack; neither need point at the other. */
#pragma once

#include "user-memory.h"

/* Words of struct g. Go 1.25 took a word out of each struct gobuf. */
enum {
        GO_G_STACK_START,
        GO_G_STACK_END,
        GO_G_M = 6,
        GO_G_SAVED_SP,
        GO_G_SAVED_PC,
        GO_G_SAVED_LINK = 11, /* one more before Go 1.25 */
        GO_G_WORDS = 13,
};

/* Words of struct m. All but the first are one more before Go 1.25. */
enum {
        GO_M_SYSTEM_G,
        GO_M_SIGNAL_G = 9,
        GO_M_CURRENT_G = 23,
        GO_M_WORDS = 25,
};

#define GO_SIGNAL_STACK_BYTES 32768
#define GO_PAGE_BYTES 8192
/* A larger system stack is the C library's, and goes on above the part that Go knows of. */
#define GO_OWN_SYSTEM_STACK_BYTES 16384
/* Go's variable is the nearest to the thread pointer, unless C code has some too. */
#define GO_THREAD_LOCAL_WORDS 64
/* In the vDSO, and the function that called it. */
#define GO_VDSO_FRAMES 6

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define GO_REGISTER_G 28
#define GO_THREAD_LOCAL_OFFSET(index) (16 + 8UL * (index))
#else
#define GO_REGISTER_G 1 /* r14 */
#define GO_THREAD_LOCAL_OFFSET(index) (-8 - 8UL * (index))
#endif

INLINED int go_is_signal_g(const struct stack_hints *hints, __u64 g) {
        __u64 start = 0;
        return read_words(hints, &start, 1, g) && start == hints->alternate_base;
}

/* `g` may be anything. It counts only if its m owns the signal stack that the kernel knows for this thread.
 */
VERIFIED_ONCE int go_thread_read(const struct stack_hints *hints, __u64 g, struct go_thread *ret) {
        __u64 words[GO_M_WORDS], m = 0;
        if (!hints || !ret || !read_words(hints, &m, 1, g + GO_G_M * sizeof m) ||
            !read_words(hints, words, GO_M_WORDS, m))
                return 0;

        int is_old = go_is_signal_g(hints, words[GO_M_SIGNAL_G + 1]);
        if (!is_old && !go_is_signal_g(hints, words[GO_M_SIGNAL_G]))
                return 0;

        __u64 current = is_old ? words[GO_M_CURRENT_G + 1] : words[GO_M_CURRENT_G];
        if (!read_words(hints, words, GO_G_SAVED_SP + 1, words[GO_M_SYSTEM_G]) || words[GO_G_M] != m)
                return 0;

        struct go_thread thread = { .system_sp = words[GO_G_SAVED_SP] };
        if (words[GO_G_STACK_END] - words[GO_G_STACK_START] <= GO_OWN_SYSTEM_STACK_BYTES)
                thread.system_end = words[GO_G_STACK_END];
        if (current != 0 && !read_words(hints, words, GO_G_WORDS, current))
                return 0;
        if (current != 0 && words[GO_G_M] == m) {
                thread.start = words[GO_G_STACK_START];
                thread.end = words[GO_G_STACK_END];
                thread.sp = words[GO_G_SAVED_SP];
                thread.pc = words[GO_G_SAVED_PC];
                thread.link = is_old ? words[GO_G_SAVED_LINK + 1] : words[GO_G_SAVED_LINK];
        }
        *ret = thread;
        return 1;
}

/* Go code keeps g in a register. Under C code it is only among the thread's variables. */
VERIFIED_ONCE int go_thread_find(const struct stack_hints *hints, struct sample *sample) {
        if (!hints || !sample)
                return 0;
        if (go_thread_read(hints, sample->registers[GO_REGISTER_G], &sample->go))
                return 1;

        for (__u32 index = 0; index < GO_THREAD_LOCAL_WORDS; index++) {
                __u64 g = 0;
                if (!read_words(hints, &g, 1, hints->thread_pointer + GO_THREAD_LOCAL_OFFSET(index)))
                        break;
                if (go_thread_read(hints, g, &sample->go))
                        return 1;
        }
        return 0;
}

/* Go gives each thread a signal stack from its own heap, so the memory of other programs is not even read. */
INLINED int may_be_go_thread(const struct stack_hints *hints) {
        return hints->alternate_size == GO_SIGNAL_STACK_BYTES && hints->alternate_base % GO_PAGE_BYTES == 0;
}

/* Where the live part of the goroutine's stack begins while its thread is on another; 0 if that is not known.
 * Go saves the stack pointer whenever it switches, but for a call of the vDSO, which keeps frame pointers. */
INLINED __u64 go_resting_sp(const struct stack_hints *hints, const struct go_thread *go, __u64 sp, __u64 fp) {
        __u64 size = go->end - go->start;
        __u64 saved = go->sp - go->start < size ? go->sp : 0;

        for (int frame = 0; frame < GO_VDSO_FRAMES && size != 0; frame++) {
                if (fp - go->start < size)
                        return saved != 0 && saved < fp ? saved : fp;
                if (fp - sp >= SAMPLE_PAGE_BYTES || !read_words(hints, &fp, 1, fp))
                        break;
        }
        return saved;
}

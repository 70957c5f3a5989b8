/* How the code that finds a thread's stacks reads its memory. That code runs in BPF for the current thread,
 * and in the daemon for one that is waiting. */
#pragma once

#include "sampler.h"

#define INLINED static inline __attribute__((always_inline))

#ifdef __bpf__
/* A global function is verified once, and not for each call. Its pointers count as possibly null. */
#define VERIFIED_ONCE __noinline

INLINED int read_memory(const struct stack_hints *hints, void *to, __u32 size, __u64 address) {
        return bpf_probe_read_user(to, size, (void *) address) == 0;
}
#else
#define VERIFIED_ONCE static __attribute__((unused))

/* The includer's. Returns whether all could be read. */
static int read_memory(const struct stack_hints *hints, void *to, __u32 size, __u64 address);
#endif

/* Reading an address that is not mapped costs a page fault. */
INLINED int read_words(const struct stack_hints *hints, __u64 *to, __u32 count, __u64 address) {
        return address >= LOWEST_USER_ADDRESS && !(address >> USER_ADDRESS_BITS) &&
               address % sizeof *to == 0 && read_memory(hints, to, count * sizeof *to, address);
}

/* What the programs that follow waits share with the daemon. */
#pragma once

#include "sampler.h"

/* A thread's time off its CPU: blocked from `since_ns`, then runnable from `woken_ns`. */
struct wait_times {
        __u64 since_ns; /* 0 while it runs */
        __u64 woken_ns; /* 0 while it is blocked */
};

/* Short waits are laid end to end and cut into strata. A random point in each picks the wait that it hits. */
struct wait_stratum {
        __u32 position;
        __u32 point;
};

/* The value of the `threads` map, whose key is the task's address. */
struct thread_state {
        struct wait_times times;
        struct wait_stratum blocked, runnable;
        __u64 listed; /* the daemon may have written a part of this wait, so the rest must not be sampled */
};

/* Followed by a sample, whose time is the wait's end. */
struct ended_wait {
        struct wait_times times;
        __u64 blocked_ns, runnable_ns; /* the weights; 0 for a part that was not picked */
};

/* What the iterator gives. The sample has neither user frames nor stacks. */
struct open_wait {
        __u64 task;
        __u64 since_ns;
        struct stack_hints hints;
        __u64 own_tid; /* in its own pid namespace */
        struct sample sample;
        __u64 kernel_frames[SAMPLE_MAX_FRAMES];
};

struct wait_counters {
        __u64 ring_full;
        __u64 threads_full;
        __u64 spent_ns; /* an estimate; the iterator's time is the daemon's own */
};

/* CPUs beyond this many share them, as the kernel takes milliseconds to install each. */
#define MAX_DOORBELLS 16
/* A multiple of every page size. Ringing takes 16 bytes, until the daemon's next drain. */
#define DOORBELL_BYTES 65536

/* The stack of a sample: the kernel's chain, and then the user's, which comes from frame pointers, from a
 * copy of the stack that is unwound here, or from the CPU's record of calls. Zero it, then set `machine`. */
#pragma once

#include "convert/read/perf-data/machine.h"

/* As in the daemon. */
#define MAX_UNWOUND_FRAMES 2048

typedef struct SampleStacks {
        Machine *machine;
        TaskProcess *process; /* of the sample in hand */
        ARRAY(uint32_t) locations;
        ARRAY(uint64_t) user_chain;
        CapturedFrame unwound[MAX_UNWOUND_FRAMES];
        uint64_t unwound_count, outgrown_count; /* of stacks; and of those that are deeper than their copy */
} SampleStacks;

void sample_stacks_deinit(SampleStacks *stacks);

/* Returns -EOPNOTSUPP if its user frames come in a later record. */
int sample_stacks_put(SampleStacks *stacks, const PerfDataSample *sample, TaskProcess *process,
                      Architecture architecture, uint32_t *ret_stack);

/* A sample's whole stack, as it goes into a chunk. */
#pragma once

#include "daemon/runtimes/runtimes.h"

/* Deeper stacks keep their leaf end. */
#define STACK_MAX_FRAMES 2048

typedef struct Stack {
        /* Leaf first: kernel frames, then user frames. Return addresses are less one, so that each lies
         * within its call. */
        uint64_t frames[STACK_MAX_FRAMES + 1];
        size_t kernel_count;
        size_t count;
        bool truncated; /* then the last frame is TRUNCATED_FRAME_ADDRESS plus the cause */
} Stack;

/* A process's code, as it was at the sample's time. */
typedef struct ProcessCode {
        const AddressSpace *space;
        const JitCode *jit; /* or NULL */
        int64_t time_ns;
        bool hurry;
} ProcessCode;

/* Returns -EAGAIN while a binary on the stack is being read, unless `hurry` is set. */
int stack_build(const Sample *sample, const ProcessCode *code, Stack *stack);

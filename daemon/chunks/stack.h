/* A sample's whole stack, as it goes into a chunk. */
#pragma once

#include "daemon/runtimes/runtimes.h"

/* Deeper stacks keep their leaf end. */
#define STACK_MAX_FRAMES 2048

typedef struct CapturedStack {
        CapturedFrame frames[STACK_MAX_FRAMES]; /* leaf first */
        size_t count;
        bool whole;
        TruncationCause cause; /* unless it is whole */

        /* Room for building it. */
        NativeFrame natives[STACK_MAX_FRAMES];
        FrameSupply supply;
} CapturedStack;

/* A process's code, as it was at the sample's time. */
typedef struct ProcessCode {
        const LiveAddressSpace *space;
        const JitCode *jit; /* or NULL */
        const UserContext *context;
        int64_t time_ns;
        bool hurry;
        Supplier supplier;
        /* The walk sets it to a mapping that it has reached, if that would supply frames but is not attached.
         */
        const LiveMapping **unattached;
} ProcessCode;

/* Returns -EAGAIN while a binary on the stack is being read, unless `hurry` is set. */
int stack_build(const CapturedSample *sample, const ProcessCode *code, CapturedStack *stack);

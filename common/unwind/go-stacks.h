/* Follows a Go thread between its goroutine's stack and its system stack. */
#pragma once

#include "common/unwind/frame-rule.h"
#include "common/unwind/frame.h"

/* What one walk has seen of Go's runtime. It starts zeroed. */
typedef struct GoWalk {
        /* Where each stack goes on, once a callback has been passed. */
        uint64_t goroutine_sp, system_sp;
        bool in_scheduler;
} GoWalk;

typedef enum GoStep {
        GO_STEP_BY_RULE, /* from the frame's stack pointer, which may now be on the other stack */
        GO_STEP_BY_FRAME_POINTER,
        GO_STEP_RESUMED, /* the frame is now the goroutine's, as if that had been interrupted */
        GO_STEP_AT_ENTRY,
        GO_STEP_OUT_OF_REACH,
} GoStep;

/* Tells how to leave a frame whose rule is of one of Go's kinds. */
GoStep go_stacks_step(GoWalk *walk, const UserContext *context, const FrameRule *rule, bool interrupted,
                      Frame *frame);

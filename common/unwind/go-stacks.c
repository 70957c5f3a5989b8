#include "common/unwind/go-stacks.h"

#include <assert.h>

/* asmcgocall aligns the stack that it has switched to and takes some room, more of it before it had a frame.
 * A call that was made on the system stack lies deeper than this. */
#define C_CALL_BYTES 32
#define FRAMELESS_C_CALL_BYTES 80
/* Where cgocallback keeps the system stack's earlier place; on x86-64 that is at the stack pointer. */
#define AARCH64_CALLBACK_SLOT 16

/* What one walk has seen of Go's runtime. */
typedef struct GoWalk {
        /* Where each stack goes on, once a callback has been passed. */
        uint64_t goroutine_sp, system_sp;
        bool in_scheduler;
} GoWalk;

static bool is_on_goroutine(const GoThread *thread, uint64_t sp) {
        return sp - thread->start < thread->end - thread->start;
}

static RuntimeStep resume_goroutine(const UserContext *context, uint64_t sp, Frame *frame) {
        const Abi abi = abi_of(context->architecture);

        if (!is_on_goroutine(&context->go, sp))
                return RUNTIME_STEP_OUT_OF_REACH;
        frame->known = 0;
        frame_set(frame, abi.sp, sp);
        frame_set(frame, abi.pc, context->go.pc);
        if (context->architecture == ARCHITECTURE_AARCH64)
                frame_set(frame, AARCH64_LR, context->go.link);
        return RUNTIME_STEP_RESUMED;
}

/* mcall and morestack start the system stack afresh. Once they have let go of their goroutine, the work is
 * that of no goroutine, though the scheduler may already have chosen the next. */
static RuntimeStep step_out_of_departure(const GoWalk *walk, const UserContext *context, bool interrupted,
                                         uint64_t sp, Frame *frame) {
        const GoThread *thread = &context->go;

        if (walk->in_scheduler)
                return RUNTIME_STEP_AT_ENTRY;
        if (thread->system_sp == 0)
                return RUNTIME_STEP_OUT_OF_REACH;
        if (interrupted && is_on_goroutine(thread, sp))
                return RUNTIME_STEP_BY_RULE;
        return thread->end == 0 ? RUNTIME_STEP_AT_ENTRY : resume_goroutine(context, thread->sp, frame);
}

/* These return, so their frame on the goroutine's stack is whole. Called on the system stack, they stay
 * there. */
static RuntimeStep step_out_of_call(const GoWalk *walk, const UserContext *context, const FrameRule *rule,
                                    bool interrupted, uint64_t sp, Frame *frame) {
        const GoThread *thread = &context->go;
        uint64_t goroutine_sp = walk->goroutine_sp ?: thread->sp, room_bytes = 1;

        if (rule->kind == RULE_GO_C_CALL)
                room_bytes = rule->has_frame_record ? C_CALL_BYTES : FRAMELESS_C_CALL_BYTES;
        if (is_on_goroutine(thread, sp))
                return RUNTIME_STEP_BY_RULE;
        if ((walk->system_sp ?: thread->system_sp) - sp < room_bytes &&
            is_on_goroutine(thread, goroutine_sp)) {
                frame_set(frame, abi_of(context->architecture).sp, goroutine_sp);
                return RUNTIME_STEP_BY_RULE;
        }
        if (rule->has_frame_record)
                return RUNTIME_STEP_BY_FRAME_POINTER;
        /* systemstack has found that it need not switch. */
        if (interrupted && thread->system_sp != 0 && rule->kind == RULE_GO_SYSTEMSTACK)
                return RUNTIME_STEP_BY_RULE;
        return RUNTIME_STEP_OUT_OF_REACH;
}

/* cgocallback has a frame of one size on each stack. That on the goroutine's lies on the frame of the call
 * into C, but its callers are the C functions on the system stack. */
static RuntimeStep step_out_of_callback(GoWalk *walk, const UserContext *context, const FrameRule *rule,
                                        uint64_t sp, Frame *frame) {
        uint64_t system_sp = walk->system_sp ?: context->go.system_sp;
        uint64_t slot = context->architecture == ARCHITECTURE_AARCH64 ? AARCH64_CALLBACK_SLOT : 0;

        if (system_sp == 0)
                return RUNTIME_STEP_OUT_OF_REACH;
        if (is_on_goroutine(&context->go, sp)) {
                walk->goroutine_sp = sp + (uint64_t) rule->cfa_offset;
                sp = system_sp;
                frame_set(frame, abi_of(context->architecture).sp, sp);
        }
        if (sp == system_sp && !user_context_read(context, sp + slot, &walk->system_sp))
                return RUNTIME_STEP_OUT_OF_REACH;
        return RUNTIME_STEP_BY_RULE;
}

static RuntimeStep step(GoWalk *walk, const UserContext *context, const FrameRule *rule, bool interrupted,
                        Frame *frame) {
        uint64_t sp = 0;

        (void) frame_get(frame, abi_of(context->architecture).sp, &sp);
        switch (rule->kind) {
        case RULE_GO_SCHEDULER:
                walk->in_scheduler = true;
                return RUNTIME_STEP_BY_RULE;
        case RULE_GO_DEPARTURE:
                return step_out_of_departure(walk, context, interrupted, sp, frame);
        case RULE_GO_ARRIVAL:
                if (context->go.system_sp == 0)
                        return RUNTIME_STEP_OUT_OF_REACH;
                return is_on_goroutine(&context->go, sp) ? resume_goroutine(context, sp, frame)
                                                         : RUNTIME_STEP_BY_RULE;
        case RULE_GO_CALLBACK:
                return step_out_of_callback(walk, context, rule, sp, frame);
        default:
                return step_out_of_call(walk, context, rule, interrupted, sp, frame);
        }
}

RuntimeStep go_stacks_step(WalkMemo *memo, const UserContext *context, const FrameRule *rule,
                           bool interrupted, Frame *frame) {
        GoWalk walk;
        static_assert(sizeof walk <= sizeof *memo, "the memo has no room");

        memcpy(&walk, memo, sizeof walk);
        RuntimeStep outcome = step(&walk, context, rule, interrupted, frame);
        memcpy(memo, &walk, sizeof walk);
        return outcome;
}

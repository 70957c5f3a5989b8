#include "daemon/runtimes/hotspot/frames.h"

#include "daemon/runtimes/hotspot/interpreter.h"

#define WORD_BYTES UINT64_C(8)
#define X86_64_RBX 3
#define X86_64_R13 13
/* An adapter moves at most 255 arguments, and may save all registers. */
#define MAX_ADAPTER_BYTES (8 * KIB)

/* Words below an interpreted frame's frame pointer. */
enum {
        SLOT_SENDER_SP = 1,
        SLOT_METHOD = 3,
        SLOT_POOL_CACHE = 6,
        SLOT_BYTECODE = 8,
        FIXED_SLOTS = 9,
};

typedef struct Position {
        const StackCopy *stack;
        Frame frame;
        bool interrupted;
} Position;

static uint64_t register_of(const Position *at, unsigned number) {
        uint64_t value;
        return frame_get(&at->frame, number, &value) ? value : 0;
}

static uint64_t word_at(const Position *at, uint64_t address) {
        uint64_t word;
        return stack_copy_read(at->stack, address, &word) ? word : 0;
}

static uint64_t slot_of(const Position *at, unsigned slot) {
        return word_at(at, register_of(at, X86_64_RBP) - slot * WORD_BYTES);
}

static bool is_copied(const Position *at, uint64_t address) {
        return stack_copy_read(at->stack, address, &(uint64_t){ 0 });
}

static void go_to_caller(Position *at, const Caller *caller) {
        uint64_t pc = caller->return_slot ? word_at(at, caller->return_slot)
                                          : register_of(at, caller->return_register),
                 fp = caller->fp_slot ? word_at(at, caller->fp_slot) : register_of(at, X86_64_RBP);

        at->interrupted = false;
        at->frame.known = 0;
        frame_set(&at->frame, X86_64_RIP, pc);
        frame_set(&at->frame, X86_64_RSP, caller->sp);
        frame_set(&at->frame, X86_64_RBP, fp);
}

static Caller caller_by_exit(const Position *at, Exit exit) {
        uint64_t base = register_of(at, exit.base == EXIT_BY_FP ? X86_64_RBP : X86_64_RSP),
                 slot = base + (uint64_t) exit.return_offset;

        return (Caller){ .sp = slot + WORD_BYTES,
                         .return_slot = slot,
                         .fp_slot =
                                 exit.fp_offset == FP_IS_UNCHANGED ? 0 : base + (uint64_t) exit.fp_offset };
}

static Caller caller_by_frame_pointer(const Position *at) {
        return caller_by_exit(at, (Exit){ WORD_BYTES, 0, EXIT_BY_FP });
}

static uint32_t locate_bytecode(Jvm *jvm, const JavaMethod *method, int64_t index) {
        const JavaLine line = method_line(method, index);
        return location_intern(jvm, &line, 1);
}

/* A method's entry has it in rbx, and its caller's stack pointer in r13, until it has pushed them. */
static void step_out_of_interpreted(Jvm *jvm, const Position *at, JvmStep *step) {
        uint64_t fp = register_of(at, X86_64_RBP), pushed = (fp - step->sp) / WORD_BYTES;
        if (fp < step->sp || (pushed < FIXED_SLOTS && !at->interrupted))
                return;

        step->caller = caller_by_frame_pointer(at);
        if (!is_copied(at, step->caller.return_slot)) {
                step->kind = STEP_GLUE;
                step->has_caller = true;
                return;
        }

        const JavaMethod *method = method_find(jvm, pushed >= SLOT_METHOD ? slot_of(at, SLOT_METHOD)
                                                                          : register_of(at, X86_64_RBX));
        if (!method)
                return;

        uint64_t index = 0;
        if (pushed >= FIXED_SLOTS) {
                uint64_t saved = slot_of(at, SLOT_BYTECODE) - method->bytecodes,
                         current = at->interrupted ? register_of(at, X86_64_R13) - method->bytecodes : saved;
                if (slot_of(at, SLOT_POOL_CACHE) != method->pool_cache ||
                    (method->bytecode_count > 0 && saved >= method->bytecode_count))
                        return;
                index = current < method->bytecode_count ? current : method->bytecode_count > 0 ? saved : 0;
        }
        step->location = locate_bytecode(jvm, method, (int64_t) index);
        step->kind = STEP_JAVA;
        step->caller.sp =
                pushed >= SLOT_SENDER_SP ? slot_of(at, SLOT_SENDER_SP) : register_of(at, X86_64_R13);
        step->has_caller = true;
}

static void step_in_interpreter(Jvm *jvm, const Blob *blob, const Position *at, JvmStep *step) {
        const InterpreterState *found = interpreter_find_state(jvm, blob, register_of(at, X86_64_RIP));
        if (!found)
                return;
        if (found->has_frame)
                return step_out_of_interpreted(jvm, at, step);

        const InterpreterState state = *found;
        Caller *caller = &step->caller;
        if (state.return_register >= 0)
                *caller = (Caller){ .sp = step->sp, .return_register = (uint8_t) state.return_register };
        else
                *caller = caller_by_exit(at, (Exit){ state.return_offset, FP_IS_UNCHANGED, EXIT_BY_SP });
        if (state.sp_register >= 0)
                caller->sp = register_of(at, (unsigned) state.sp_register) ?: caller->sp;
        step->has_caller = true;

        /* The entries of intrinsics make no frame, and use rbx for other things. */
        const JavaMethod *method =
                state.is_entering && at->interrupted ? method_find(jvm, register_of(at, X86_64_RBX)) : NULL;
        step->location = method ? locate_bytecode(jvm, method, 0) : 0;
        step->kind = method ? STEP_JAVA : STEP_GLUE;
}

static bool leads_to_code(const Jvm *jvm, const Position *at, const Caller *caller) {
        return !is_copied(at, caller->return_slot) ||
               layout_find_heap(&jvm->layout, word_at(at, caller->return_slot));
}

/* The intrinsics for strings keep a word or three on the stack across their jumps. No frame has such a size.
 */
static void allow_for_intrinsics(const Jvm *jvm, const Blob *blob, const Position *at, Caller *caller) {
        static const int32_t extra_bytes[] = { 0, 8, 24 };

        FOREACH_ARRAY(extra, extra_bytes, ELEMENTSOF(extra_bytes))
                if (!leads_to_code(jvm, at, caller))
                        *caller = caller_by_exit(at, exit_of_frame(blob->frame_bytes + *extra));
}

static void step_in_method(Jvm *jvm, Blob *blob, const Position *at, JvmStep *step) {
        uint64_t pc = register_of(at, X86_64_RIP);

        /* A frame that is to be deoptimised returns to a handler, and keeps its true address in a slot. */
        if (blob->kind == BLOB_METHOD && pc >= blob->handlers && !at->interrupted) {
                uint64_t original = word_at(at, step->sp + (uint64_t) blob->original_pc_offset);
                pc = original > blob->code.start && original < blob->handlers ? original : pc;
        }

        Site site = blob_find_site(jvm, blob, pc, at->interrupted);
        if (jvm->memory.is_gone && site.exit.base == EXIT_UNKNOWN)
                site.exit = exit_of_frame(blob->frame_bytes);
        if (!site.is_real)
                return;
        step->kind = STEP_JAVA;
        step->location = site.location;
        step->has_caller = site.exit.base != EXIT_UNKNOWN;
        step->caller = caller_by_exit(at, site.exit);
        if (at->interrupted)
                allow_for_intrinsics(jvm, blob, at, &step->caller);
}

static void step_in_stub(Jvm *jvm, Blob *blob, const Position *at, JvmStep *step) {
        const Site site = blob_find_site(jvm, blob, register_of(at, X86_64_RIP), at->interrupted);

        /* What returns into a stub that has not called it is a virtual thread whose older frames are on the
         * heap. */
        step->kind = site.is_real ? STEP_STUB : STEP_GLUE;
        step->location = site.location;
        step->has_caller = site.exit.base != EXIT_UNKNOWN;
        step->caller = caller_by_exit(at, site.exit);
}

static JvmStep take_step(Jvm *jvm, const Position *at) {
        uint64_t pc = register_of(at, X86_64_RIP);
        JvmStep step = { .address = pc - !at->interrupted, .sp = register_of(at, X86_64_RSP) };

        if (pc == jvm->layout.call_stub_return) {
                step.kind = STEP_GLUE;
                step.has_caller = true;
                step.caller = caller_by_frame_pointer(at);
                return step;
        }

        Blob *blob = blob_find(jvm, step.address);
        if (blob && blob->kind == BLOB_INTERPRETER)
                step_in_interpreter(jvm, blob, at, &step);
        else if (blob)
                (blob->kind == BLOB_STUBS ? step_in_stub : step_in_method)(jvm, blob, at, &step);
        if (step.kind != STEP_GLUE && step.location == 0)
                step.kind = STEP_UNKNOWN_CODE;
        /* Only code that was interrupted can have nothing on the stack. */
        step.has_caller &= step.kind != STEP_UNKNOWN_CODE && step.caller.sp >= step.sp + !at->interrupted &&
                           step.caller.sp - step.sp < INT32_MAX / 2;
        return step;
}

/* Whether the two frames that would follow are such as the JVM makes. */
static bool is_sound(Jvm *jvm, Position at, const Caller *caller) {
        go_to_caller(&at, caller);
        const JvmStep first = take_step(jvm, &at);
        if (!first.has_caller)
                return false;
        if (register_of(&at, X86_64_RIP) == jvm->layout.call_stub_return ||
            !is_copied(&at, first.caller.return_slot))
                return true;

        go_to_caller(&at, &first.caller);
        return take_step(jvm, &at).kind != STEP_UNKNOWN_CODE;
}

/* Dispatch stubs and adapters end in a jump. An adapter holds the return address in rax while it moves the
 * arguments, and a compiled caller's stack pointer in r13. */
static void guess_caller(Jvm *jvm, const Position *at, JvmStep *step) {
        uint64_t r13 = register_of(at, X86_64_R13), sp = step->sp;
        bool has_r13 = r13 - sp < MAX_ADAPTER_BYTES;
        const struct {
                bool applies;
                Caller caller;
        } guesses[] = {
                { at->interrupted, { .sp = sp + WORD_BYTES, .return_slot = sp } },
                { at->interrupted && has_r13, { .sp = r13, .return_slot = sp } },
                { at->interrupted && has_r13, { .sp = r13, .return_register = X86_64_RAX } },
                { at->interrupted, { .sp = sp, .return_register = X86_64_RAX } },
                { has_r13, { .sp = r13 + WORD_BYTES, .return_slot = r13 } },
                /* One that passes an exception on has taken down the frame, and only aligns the stack. */
                { !at->interrupted, { .sp = sp + 2 * WORD_BYTES, .return_slot = sp + WORD_BYTES } },
                { !at->interrupted && register_of(at, X86_64_RBP) - sp < MAX_ADAPTER_BYTES,
                  caller_by_frame_pointer(at) },
        };

        FOREACH_ARRAY(guess, guesses, ELEMENTSOF(guesses))
                if (guess->applies && is_sound(jvm, *at, &guess->caller)) {
                        step->caller = guess->caller;
                        step->has_caller = true;
                        return;
                }
}

void frames_walk(Jvm *jvm, const StackCopy *stack, Frame frame, bool interrupted, JvmSteps *steps) {
        Position at = { stack, frame, interrupted };
        uint64_t offset = register_of(&at, X86_64_RSP) - stack->address;

        if (jvm->memory.may_read && offset < stack->size)
                blobs_check_ahead(jvm, (Bytes){ stack->data + offset, stack->size - offset });
        for (size_t first = steps->count; steps->count < MAX_JVM_STEPS && !jvm->memory.missed;) {
                JvmStep *step = &steps->items[steps->count++];
                *step = take_step(jvm, &at);
                if (step->kind == STEP_STUB && !step->has_caller)
                        guess_caller(jvm, &at, step);
                if (!step->has_caller ||
                    (step->caller.return_slot && !is_copied(&at, step->caller.return_slot)))
                        return;

                go_to_caller(&at, &step->caller);
                if (layout_find_heap(&jvm->layout, register_of(&at, X86_64_RIP)))
                        continue;

                /* Native code calls only stubs, and its thread must not be taken to run Java for that. */
                if (step->kind == STEP_STUB)
                        step->kind = STEP_GLUE;
                else if (step->kind == STEP_JAVA) { /* so this was not the code that ran */
                        step->has_caller = false;
                        step->kind = steps->count == first + 1 ? STEP_UNKNOWN_CODE : STEP_JAVA;
                }
                return;
        }
}

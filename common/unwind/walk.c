#include "common/unwind/walk.h"

#include <assert.h>

#include "common/unwind/expression.h"
#include "common/unwind/table-builder.h"

#define REMEMBERED_REGIONS 4
/* A signal frame takes about 20. */
#define MAX_EXPRESSION_STEPS 8192
/* Neither back end stops short of this for want of room. */
#define FULL_COPY_BYTES (28 * KIB)
#define MAX_FRAME_BYTES (8 * MIB)
#define WORD_BYTES UINT64_C(8)
#define CALL_ALIGNMENT 16
/* .NET's stubs push at most three. */
#define MAX_STUB_WORDS 4

enum {
        AARCH64_SYS_CLONE = 220,
        AARCH64_SYS_EXECVE = 221,
        AARCH64_SYS_EXECVEAT = 281,
        AARCH64_SYS_CLONE3 = 435,
};

typedef enum Step {
        STEP_DONE,      /* the frame is now the caller's */
        STEP_AT_ENTRY,  /* there is no caller */
        STEP_NO_MEMORY, /* the way leads out of the copy */
        STEP_FAILED,
} Step;

typedef struct Walk {
        const UserContext *context;
        const CodeFinder *code;
        UserStack *stack;
        Abi abi;
        bool is_aarch64;
        int error;

        Frame frame;
        bool interrupted;  /* the frame's address is that of an instruction to come, not a return address */
        CodeRegion region; /* of the frame's address */
        uint64_t missed_address;
        uint64_t last_record_end; /* stands in for a stack pointer that is not known */
        bool in_doubt;            /* a step may have skipped a caller, or made one up */
        FrameRule generated_rule;
        ExpressionScope expressions;
        WalkMemo step_memo;

        CodeRegion regions[REMEMBERED_REGIONS];
        size_t regions_found;
} Walk;

static bool holds(const CodeRegion *region, uint64_t address) {
        return address - region->start < region->end - region->start;
}

/* Valid until the next call. */
static const CodeRegion *find_region(Walk *walk, uint64_t address) {
        FOREACH_ARRAY(region, walk->regions, REMEMBERED_REGIONS)
                if (holds(region, address))
                        return region;

        CodeRegion *slot = &walk->regions[walk->regions_found % REMEMBERED_REGIONS];
        int r = walk->code->find(walk->code->userdata, address, slot);
        if (r < 0) {
                walk->error = r == -ENOENT ? walk->error : r;
                return NULL;
        }
        if (slot->table && slot->table->architecture != walk->context->architecture)
                *slot = (CodeRegion){ slot->start, slot->end, .unread = true };
        walk->regions_found++;
        return slot;
}

static inline const FrameRule *find_rule(const CodeRegion *region, uint64_t address) {
        return region->table ? unwind_table_find(region->table, address - region->bias) : NULL;
}

static bool is_generated(const CodeRegion *region) {
        return region->is_precompiled || (!region->table && !region->unread);
}

/* Of the current frame. */
static inline const FrameRule *find_frame_rule(Walk *walk, uint64_t address) {
        static const FrameRule stub = { .kind = RULE_STUB };
        const FrameRule *rule = find_rule(&walk->region, address);
        const CodeFinder *code = walk->code;

        if (rule || !is_generated(&walk->region))
                return rule;
        if (walk->region.table)
                return &stub;
        return !walk->is_aarch64 && code->find_generated_rule &&
                               code->find_generated_rule(code->userdata, address, &walk->frame,
                                                         &walk->generated_rule)
                       ? &walk->generated_rule
                       : NULL;
}

/* Whether an address can be returned to. On aarch64 it loses its signature, whose width depends on how the
 * kernel was built. */
static const CodeRegion *check_return_address(Walk *walk, uint64_t *address, bool interrupted) {
        static const uint8_t address_bits[] = { 48, 47, 42, 39 };

        if (!walk->is_aarch64)
                return find_region(walk, *address - !interrupted);
        FOREACH_ARRAY(bits, address_bits, ELEMENTSOF(address_bits)) {
                *address &= (UINT64_C(1) << *bits) - 1;
                const CodeRegion *region =
                        *address % 4 == 0 ? find_region(walk, *address - !interrupted) : NULL;
                if (region)
                        return region;
        }
        return NULL;
}

static inline bool return_to(Walk *walk, uint64_t address, bool interrupted) {
        if (walk->is_aarch64 || !holds(&walk->region, address - !interrupted)) {
                const CodeRegion *region = check_return_address(walk, &address, interrupted);
                if (!region)
                        return false;
                walk->region = *region;
        }
        walk->interrupted = interrupted;
        walk->frame.registers[walk->abi.pc] = address;
        return true;
}

static int read_word(Walk *walk, uint64_t address, uint64_t *ret) {
        if (user_context_read(walk->context, address, ret))
                return 0;
        walk->missed_address = address;
        return -EFAULT;
}

static int evaluate(Walk *walk, int32_t id, const uint64_t *cfa, uint64_t *ret) {
        Bytes expression = interner_get(&walk->region.table->expressions, (uint32_t) id);
        return expression_evaluate(&walk->expressions, expression, cfa, ret);
}

static int find_cfa(Walk *walk, const FrameRule *rule, uint64_t *ret) {
        uint64_t base;

        if (rule->cfa_register == CFA_IS_EXPRESSION)
                return evaluate(walk, rule->cfa_offset, NULL, ret);
        if (frame_get(&walk->frame, rule->cfa_register, &base)) {
                *ret = base + (uint64_t) rule->cfa_offset;
                return 0;
        }

        /* On aarch64 a step by frame pointer loses the stack pointer; the frame's own record gives it back.
         */
        if (rule->has_frame_record && frame_get(&walk->frame, walk->abi.fp, &base))
                FOREACH_ARRAY(saved, rule->saved, rule->saved_count)
                        if (saved->number == walk->abi.fp) {
                                *ret = base - (uint64_t) saved->value;
                                return 0;
                        }
        return -EINVAL;
}

static int recover_register(Walk *walk, const SavedRegister *saved, uint64_t cfa, uint64_t *ret) {
        uint64_t address = cfa + (uint64_t) saved->value;
        int r;

        switch (saved->location) {
        case LOCATION_AT_OFFSET:
                break;
        case LOCATION_AT_EXPRESSION:
                if ((r = evaluate(walk, saved->value, &cfa, &address)) < 0)
                        return r;
                break;
        case LOCATION_IS_OFFSET:
                *ret = address;
                return 0;
        case LOCATION_IS_EXPRESSION:
                return evaluate(walk, saved->value, &cfa, ret);
        case LOCATION_IN_REGISTER:
                return frame_get(&walk->frame, (uint64_t) saved->value, ret) ? 0 : -EINVAL;
        default:
                return -EINVAL;
        }
        if (user_context_read(walk->context, address, ret))
                return 0;

        /* An epilogue's rules still name the slots that it has popped, which perf does not copy. */
        if (walk->interrupted && saved->number != walk->abi.pc &&
            address < walk->frame.registers[walk->abi.sp] && frame_get(&walk->frame, saved->number, ret))
                return 0;
        walk->missed_address = address;
        return -EFAULT;
}

/* A wrong rule must not send the walk in circles. Only a frame that made no call can be empty. */
static bool makes_progress(const Walk *walk, const FrameRule *rule, uint64_t cfa) {
        uint64_t sp;

        if (rule->interrupts || !frame_get(&walk->frame, walk->abi.sp, &sp))
                return true;
        if (cfa == sp)
                return walk->interrupted;
        return cfa > sp || rule->cfa_register != walk->abi.sp;
}

static Step step_by_rule(Walk *walk, const FrameRule *rule) {
        const Abi *abi = &walk->abi;
        const StackCopy copy = walk->context->stacks[0];
        Frame *frame = &walk->frame;
        uint64_t cfa, values[MAX_REGISTERS], recovered = 0, lost = 0;

        int r = find_cfa(walk, rule, &cfa);
        if (r < 0 || !makes_progress(walk, rule, cfa))
                return r == -EFAULT ? STEP_NO_MEMORY : STEP_FAILED;

        FOREACH_ARRAY(saved, rule->saved, rule->saved_count) {
                if (saved->location == LOCATION_AT_OFFSET && /* as nearly all are */
                    stack_copy_read(&copy, cfa + (uint64_t) saved->value, &values[saved->number])) {
                        recovered |= UINT64_C(1) << saved->number;
                        continue;
                }
                r = recover_register(walk, saved, cfa, &values[saved->number]);
                if (r < 0 && saved->number == rule->return_register)
                        return r == -EFAULT ? STEP_NO_MEMORY : STEP_FAILED;
                *(r < 0 ? &lost : &recovered) |= UINT64_C(1) << saved->number;
        }

        uint64_t return_address;
        if (recovered >> rule->return_register & 1)
                return_address = values[rule->return_register];
        else if (rule->return_register == abi->pc || !walk->interrupted ||
                 !frame_get(frame, rule->return_register, &return_address))
                return STEP_FAILED;

        if (!return_to(walk, return_address, rule->interrupts)) {
                /* Entry code for aarch64 may clear both registers of the frame record, and jump. */
                bool cleared = return_address == 0 && recovered >> abi->fp & 1 && values[abi->fp] == 0;
                return walk->is_aarch64 && cleared ? STEP_AT_ENTRY : STEP_FAILED;
        }

        frame->known &= (rule->kind == RULE_DECLARED ? abi->preserved : UINT64_C(1) << abi->fp) & ~lost;
        frame->known |= UINT64_C(1) << abi->pc;
        frame_set(frame, abi->sp, cfa);
        for (recovered &= ~(UINT64_C(1) << abi->pc); recovered != 0; recovered &= recovered - 1) {
                unsigned number = (unsigned) __builtin_ctzll(recovered);
                frame_set(frame, number, values[number]);
        }
        return STEP_DONE;
}

/* `sp` is 0 if it is not known. */
static Step enter_caller(Walk *walk, uint64_t return_address, uint64_t sp, uint64_t fp) {
        if (!return_to(walk, return_address, false))
                return STEP_FAILED;

        walk->frame.known = UINT64_C(1) << walk->abi.pc;
        frame_set(&walk->frame, walk->abi.fp, fp);
        frame_set(&walk->frame, walk->abi.sp, sp);
        walk->frame.known &= ~((uint64_t) (sp == 0) << walk->abi.sp);
        return STEP_DONE;
}

static Step step_by_frame_pointer(Walk *walk, bool may_switch_stacks) {
        uint64_t fp, sp = 0, caller_fp, return_address;

        if (!frame_get(&walk->frame, walk->abi.fp, &fp) || fp == 0 || fp % WORD_BYTES != 0 ||
            (!may_switch_stacks && frame_get(&walk->frame, walk->abi.sp, &sp) && fp < sp))
                return STEP_FAILED;
        if (read_word(walk, fp, &caller_fp) < 0 || read_word(walk, fp + WORD_BYTES, &return_address) < 0)
                return STEP_NO_MEMORY;
        if (caller_fp == fp)
                return STEP_FAILED;

        walk->last_record_end = fp + 2 * WORD_BYTES;

        /* Only on x86-64 is the record always at the top of its frame. */
        return enter_caller(walk, return_address, walk->is_aarch64 ? 0 : fp + 2 * WORD_BYTES, caller_fp);
}

/* V8 does not align its stack. Its frames start with two tagged pointers. */
static bool is_v8_frame(const Walk *walk, uint64_t fp) {
        uint64_t context, function;

        return user_context_read(walk->context, fp - WORD_BYTES, &context) &&
               user_context_read(walk->context, fp - 2 * WORD_BYTES, &function) &&
               context % WORD_BYTES == 1 && function % WORD_BYTES == 1;
}

/* Generated code that was stopped may have no frame yet, or none at all. A stale return address looks just
 * like a live one, so alignment must speak for it too. */
static Step step_out_of_frameless_x86_64(Walk *walk) {
        const uint64_t *registers = walk->frame.registers;
        uint64_t pc = registers[X86_64_RIP], sp = registers[X86_64_RSP], fp = registers[X86_64_RBP], top;

        if (sp == fp || !user_context_read(walk->context, sp, &top))
                return STEP_FAILED;

        /* Just after the push that opens a function. */
        if (top == fp && pc % CALL_ALIGNMENT == 1 && user_context_read(walk->context, sp + WORD_BYTES, &top))
                return enter_caller(walk, top, sp + 2 * WORD_BYTES, fp);

        bool at_call_depth =
                is_v8_frame(walk, fp) ? pc % CALL_ALIGNMENT == 0 : sp % CALL_ALIGNMENT == WORD_BYTES;
        return at_call_depth ? enter_caller(walk, top, sp + WORD_BYTES, fp) : STEP_FAILED;
}

/* A link register that points into other code cannot be left from a call that this function made. */
static Step step_out_of_frameless_aarch64(Walk *walk) {
        const uint64_t *registers = walk->frame.registers;
        uint64_t link = registers[AARCH64_LR], recorded;

        if (!check_return_address(walk, &link, false) || holds(&walk->region, link) ||
            (user_context_read(walk->context, registers[AARCH64_FP] + WORD_BYTES, &recorded) &&
             check_return_address(walk, &recorded, false) && recorded == link))
                return STEP_FAILED;
        return enter_caller(walk, link, 0, registers[AARCH64_FP]);
}

static bool could_be_return_address(const Walk *walk, uint64_t word) {
        if (walk->is_aarch64)
                word &= (UINT64_C(1) << 48) - 1;
        return !walk->code->is_code || walk->code->is_code(walk->code->userdata, word - 1);
}

/* A function that keeps no record leaves its return address below the next one, or in the link register. A
 * stale address there looks the same, so only the lack of any proves that the record is the function's own.
 */
static bool may_lack_record(const Walk *walk) {
        const uint64_t *registers = walk->frame.registers;
        uint64_t fp = registers[walk->abi.fp], address = walk->last_record_end, word;

        if (walk->code->keeps_frame_pointers && !walk->interrupted)
                return false;
        if (walk->is_aarch64 && walk->interrupted &&
            (!user_context_read(walk->context, fp + WORD_BYTES, &word) || word != registers[AARCH64_LR]))
                return true;
        (void) frame_get(&walk->frame, walk->abi.sp, &address);
        if (fp - address > MAX_FRAME_BYTES || !user_context_read(walk->context, fp, &word))
                return true;

        /* Such a runtime's functions lack it only at their very start and end. */
        uint64_t end = fp;
        if (walk->code->keeps_frame_pointers && is_generated(&walk->region)) {
                bool has_pushed_fp = user_context_read(walk->context, address, &word) && word == fp;
                end = MIN(fp, address + (1 + has_pushed_fp) * WORD_BYTES);
        }
        for (; address < end; address += WORD_BYTES)
                if (user_context_read(walk->context, address, &word) && could_be_return_address(walk, word))
                        return true;
        return false;
}

static Step step_without_rule(Walk *walk) {
        walk->in_doubt = walk->in_doubt || may_lack_record(walk);
        if (walk->interrupted && (walk->is_aarch64 ? step_out_of_frameless_aarch64
                                                   : step_out_of_frameless_x86_64)(walk) == STEP_DONE)
                return STEP_DONE;
        return step_by_frame_pointer(walk, false);
}

/* A stub calls nothing and leaves no slot unset, so the first address of code is where it returns to. */
static Step step_out_of_stub(Walk *walk) {
        uint64_t sp = walk->frame.registers[X86_64_RSP], word;

        for (unsigned depth = 0; walk->interrupted && depth < MAX_STUB_WORDS; depth++)
                if (user_context_read(walk->context, sp + depth * WORD_BYTES, &word) &&
                    could_be_return_address(walk, word))
                        return enter_caller(walk, word, sp + (depth + 1) * WORD_BYTES,
                                            walk->frame.registers[X86_64_RBP]);
        return step_without_rule(walk);
}

/* A new thread returns from the system call with a result of zero, on an empty stack. */
static bool is_new_thread(const Walk *walk, const FrameRule *rule) {
        const uint64_t *registers = walk->frame.registers;

        if (!walk->interrupted || registers[0] != 0)
                return false;
        if (!walk->is_aarch64)
                return rule->kind == RULE_CLONE;
        return rule->saved_count == 0 && rule->cfa_offset == 0 && walk->stack->count == 1 &&
               (registers[8] == AARCH64_SYS_CLONE3 ||
                (registers[8] == AARCH64_SYS_CLONE && registers[1] == registers[AARCH64_SP] &&
                 registers[AARCH64_FP] - registers[AARCH64_SP] > MAX_FRAME_BYTES));
}

static Step step_in_runtime(Walk *walk, const FrameRule *rule) {
        const BinaryRuntime *runtime = walk->region.table->runtime;

        assert(runtime && runtime->step);
        switch (runtime->step(&walk->step_memo, walk->context, rule, walk->interrupted, &walk->frame)) {
        case RUNTIME_STEP_BY_RULE:
                return step_by_rule(walk, rule);
        case RUNTIME_STEP_BY_FRAME_POINTER:
                return step_by_frame_pointer(walk, true);
        case RUNTIME_STEP_RESUMED:
                return return_to(walk, walk->frame.registers[walk->abi.pc], true) ? STEP_DONE : STEP_FAILED;
        case RUNTIME_STEP_AT_ENTRY:
                return STEP_AT_ENTRY;
        default:
                walk->missed_address = 0;
                return STEP_NO_MEMORY;
        }
}

static Step step(Walk *walk, const FrameRule *rule) {
        if (!rule)
                return is_generated(&walk->region) ? step_without_rule(walk) : STEP_FAILED;

        switch (rule->kind) {
        case RULE_ENTRY:
                return STEP_AT_ENTRY;
        case RULE_FRAME_POINTER:
                return step_without_rule(walk);
        case RULE_STUB:
                return step_out_of_stub(walk);
        case RULE_STACK_SWITCH:
                return step_by_frame_pointer(walk, true);
        case RULE_OF_RUNTIME ... UINT8_MAX:
                return step_in_runtime(walk, rule);
        default:
                return is_new_thread(walk, rule) ? STEP_AT_ENTRY : step_by_rule(walk, rule);
        }
}

static bool keeps_frame_pointer(const CodeRegion *region, const FrameRule *rule) {
        if (!rule || is_generated(region))
                return is_generated(region);
        return rule->has_frame_record || rule->kind == RULE_FRAME_POINTER || rule->kind == RULE_STACK_SWITCH;
}

/* Of a frame in the kernel's chain, no register is known. */
static NativeFrame native_frame(const Walk *walk, uint64_t address, const FrameRule *rule) {
        NativeFrame native = { .address = address,
                               .sp = walk->frame.known ? walk->last_record_end : 0,
                               .link_address = walk->region.is_suppliers ? address - walk->region.bias : 0,
                               .is_generated = rule && rule->kind == RULE_STAND_IN };

        (void) frame_get(&walk->frame, walk->abi.sp, &native.sp);
        (void) frame_get(&walk->frame, walk->code->noted_register, &native.noted);
        return native;
}

static inline bool add_frame(Walk *walk, uint64_t address, const FrameRule *rule) {
        UserStack *stack = walk->stack;

        if (stack->count == stack->capacity) {
                stack->cause = TRUNCATED_TOO_DEEP;
                return false;
        }
        if (stack->natives)
                stack->natives[stack->count] = native_frame(walk, address, rule);
        stack->frames[stack->count++] = (CapturedFrame){ .kind = FRAME_NATIVE, .id = address };
        return true;
}

/* The kernel follows the frame pointer blindly, so each link counts only if its function is known to keep
 * one. Of 32-bit code that is not known. */
static void follow_chain(Walk *walk, size_t first) {
        const UserContext *context = walk->context;

        walk->frame.known = 0;
        for (size_t i = first; i < context->chain_count; i++) {
                if (!return_to(walk, context->chain[i], i == 0))
                        return;

                uint64_t address = walk->frame.registers[walk->abi.pc] - (i > 0);
                const FrameRule *rule = find_rule(&walk->region, address);
                if (!add_frame(walk, address, rule))
                        return;
                walk->in_doubt |= is_generated(&walk->region) || (rule && rule->kind == RULE_FRAME_POINTER);
                walk->stack->whole = rule && rule->kind == RULE_ENTRY;
                if (walk->stack->whole || (context->architecture != ARCHITECTURE_OTHER &&
                                           !keeps_frame_pointer(&walk->region, rule)))
                        return;
        }
        if (context->chain_cut)
                walk->stack->cause = TRUNCATED_TOO_DEEP;
}

/* Retraces the kernel's walk through the copy, to see whether it passed this frame's record. */
static void join_chain(Walk *walk) {
        uint64_t record, fp = walk->context->registers[walk->abi.fp];

        if (!frame_get(&walk->frame, walk->abi.fp, &record))
                return;
        for (size_t i = 1; i < walk->context->chain_count; i++) {
                if (fp == record)
                        return follow_chain(walk, i);
                if (!user_context_read(walk->context, fp, &fp))
                        return;
        }
}

static TruncationCause cause_of(const Walk *walk, Step outcome) {
        const UserContext *context = walk->context;

        if (walk->region.unread)
                return TRUNCATED_FILE_NOT_READ;
        if (outcome == STEP_NO_MEMORY) {
                /* Go's stacks lie close together, so the nearest one counts. */
                uint64_t nearest = MAX_FRAME_BYTES, size = 0;
                FOREACH_ARRAY(copy, context->stacks, ELEMENTSOF(context->stacks)) {
                        uint64_t offset = walk->missed_address + WORD_BYTES - copy->address;
                        if (copy->size > 0 && offset < nearest) {
                                nearest = offset;
                                size = copy->size;
                        }
                }
                if (size > 0)
                        return nearest > size && size >= FULL_COPY_BYTES ? TRUNCATED_TOO_DEEP
                                                                         : TRUNCATED_STACK_NOT_COPIED;
        }
        if (is_generated(&walk->region))
                return TRUNCATED_NO_FRAME_POINTER;
        return outcome == STEP_NO_MEMORY ? TRUNCATED_STACK_NOT_COPIED : TRUNCATED_NO_UNWIND_RULES;
}

static void walk_frames(Walk *walk, uint64_t address) {
        for (bool was_funclet = false;;) {
                uint64_t pc = walk->frame.registers[walk->abi.pc];
                const FrameRule *rule = find_frame_rule(walk, address);

                /* A handler returns to the first instruction of its trampoline, with no call before it. */
                bool at_trampoline = rule && rule->interrupts && !walk->interrupted;
                bool is_shown = was_funclet && is_generated(&walk->region); /* as its own `finally` block */
                if (!is_shown && !add_frame(walk, at_trampoline ? pc : address, rule))
                        return;
                was_funclet = rule && rule->kind == RULE_FUNCLET;

                Step outcome = step(walk, rule);
                if (outcome != STEP_DONE) {
                        walk->stack->whole = outcome == STEP_AT_ENTRY;
                        walk->stack->cause = cause_of(walk, outcome);
                        if (outcome == STEP_NO_MEMORY && keeps_frame_pointer(&walk->region, rule))
                                join_chain(walk);
                        return;
                }
                address = walk->frame.registers[walk->abi.pc] - !walk->interrupted;
        }
}

/* Late in execve and in exit the old program's memory is gone, and with it every user frame. */
static bool has_no_user_stack(const UserContext *context, const Abi *abi) {
        const uint64_t *registers = context->registers;
        uint64_t word;

        if (context->architecture == ARCHITECTURE_OTHER)
                return context->chain_count == 0;
        if (user_context_read(context, registers[abi->sp], &word) || context->chain_count > 1)
                return false;
        if (context->chain_count == 0)
                return true;
        if (context->architecture == ARCHITECTURE_AARCH64)
                return registers[8] == AARCH64_SYS_EXECVE || registers[8] == AARCH64_SYS_EXECVEAT;
        /* The result holds this for as long as a system call runs. */
        return registers[X86_64_RAX] == (uint64_t) -ENOSYS && !context->not_in_exec;
}

/* In a system call the instruction pointer is past it, and so maybe past the function. */
static uint64_t leaf_address(Walk *walk, bool in_kernel) {
        const uint64_t *registers = walk->frame.registers;
        uint64_t pc = registers[walk->abi.pc];

        /* The instruction leaves that address in rcx, but so does a call by way of rcx. */
        if (!in_kernel || walk->context->not_in_system_call ||
            (!walk->is_aarch64 && registers[X86_64_RCX] != pc))
                return pc;

        const CodeRegion *region = find_region(walk, pc);
        bool has_rule = region && find_rule(region, pc), follows_rule = region && find_rule(region, pc - 1);
        return pc - (has_rule == follows_rule ? !walk->is_aarch64 : follows_rule);
}

int walk_user_stack(const UserContext *context, bool in_kernel, const CodeFinder *code, UserStack *stack) {
        Walk walk = { .context = context,
                      .code = code,
                      .stack = stack,
                      .abi = abi_of(context->architecture),
                      .is_aarch64 = context->architecture == ARCHITECTURE_AARCH64,
                      .interrupted = true,
                      .expressions = { context, &walk.frame, MAX_EXPRESSION_STEPS } };

        if (in_kernel && has_no_user_stack(context, &walk.abi)) {
                stack->whole = true;
                return 0;
        }
        if (context->architecture == ARCHITECTURE_OTHER) {
                stack->cause = TRUNCATED_NO_UNWIND_RULES;
                follow_chain(&walk, 0);
                return walk.error;
        }

        memcpy(walk.frame.registers, context->registers, sizeof context->registers);
        walk.frame.known = (UINT64_C(1) << walk.abi.register_count) - 1;
        uint64_t address = leaf_address(&walk, in_kernel);
        const CodeRegion *region = find_region(&walk, address);
        walk.region = region ? *region : (CodeRegion){ .unread = true };
        walk_frames(&walk, address);
        if (stack->whole && walk.in_doubt) {
                stack->whole = false;
                stack->cause = TRUNCATED_CALLER_IN_DOUBT;
        }
        return walk.error;
}

/* Unwinds the code of Ruby's compilers, which is entered from the interpreter. YJIT's has one frame however
 * many methods it runs: three saved registers, and at times a few more words. ZJIT's keeps frame pointers. */
#include "daemon/runtimes/ruby/ruby.h"
#include "daemon/runtimes/table.h"

#define WORD_BYTES UINT64_C(8)
#define CALL_ALIGNMENT 16
#define SAVED_BYTES (3 * WORD_BYTES)
#define MAX_FRAME_BYTES (20 * WORD_BYTES)
#define MAX_CHAIN_BYTES MIB

typedef enum CodeKind {
        CODE_IS_NONE,
        CODE_IS_RUBY,
        CODE_IS_ANONYMOUS,
        CODE_IS_FOREIGN
} CodeKind;

/* What the word at that place of the stack points to. */
static CodeKind code_at(const RuleQuery *query, uint64_t slot) {
        const Binary *binary = NULL;
        uint64_t word;

        const LiveMapping *mapping = user_context_read(query->context, slot, &word)
                                             ? address_space_find(query->space, word)
                                             : NULL;
        if (!mapping)
                return CODE_IS_NONE;
        if (!mapping->source->file)
                return CODE_IS_ANONYMOUS;
        return mapped_file_get_binary(mapping->source->file, &binary) >= 0 && binary &&
                               binary->runtime == ruby_runtime.binary
                       ? CODE_IS_RUBY
                       : CODE_IS_FOREIGN;
}

/* By the return address at `offset`. The caller's frame pointer is saved before it, if `fp` points there. */
static bool return_by(const RuleQuery *query, uint64_t offset, uint64_t fp, FrameRule *ret) {
        const Abi abi = abi_of(ARCHITECTURE_X86_64);

        if (offset > MAX_CHAIN_BYTES || code_at(query, query->sp + offset) != CODE_IS_RUBY)
                return false;
        frame_rule_init(ret, RULE_MANAGED, &abi, (int32_t) (offset + WORD_BYTES));
        frame_rule_save(ret, abi.pc, -(int32_t) WORD_BYTES);
        if (fp + WORD_BYTES == query->sp + offset)
                frame_rule_save(ret, abi.fp, -2 * (int32_t) WORD_BYTES);
        return true;
}

/* In one step, since the VM stack has their methods. Another library's code does not lead to Ruby's. */
static bool return_by_frame_pointers(const RuleQuery *query, FrameRule *ret) {
        uint64_t fp = query->fp;

        for (int i = 0; i < INTERPRETER_MAX_STEPS && code_at(query, fp + WORD_BYTES) == CODE_IS_ANONYMOUS;
             i++)
                if (!user_context_read(query->context, fp, &fp))
                        return false;
        return return_by(query, fp + WORD_BYTES - query->sp, fp, ret);
}

bool ruby_find_jit_rule(const InterpreterFacts *facts, const RuleQuery *query, FrameRule *ret) {
        if (query->fp >= query->sp && code_at(query, query->fp + WORD_BYTES) == CODE_IS_ANONYMOUS)
                return return_by_frame_pointers(query, ret);

        bool is_aligned = query->sp % CALL_ALIGNMENT == 0;
        if (is_aligned && return_by(query, SAVED_BYTES, query->fp, ret))
                return true;
        for (uint64_t offset = is_aligned ? WORD_BYTES : 0; offset < MAX_FRAME_BYTES;
             offset += CALL_ALIGNMENT) {
                if (return_by(query, offset, query->fp, ret))
                        return true;
                if (code_at(query, query->sp + offset) == CODE_IS_FOREIGN)
                        break;
        }
        return false;
}

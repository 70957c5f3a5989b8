/* Unwinds the code of Ruby's compilers, which is entered from the interpreter. YJIT's has one frame however
 * many methods it runs: three saved registers, and at times a few more words. ZJIT's keeps frame pointers. */
#include "daemon/runtimes/ruby/ruby.h"
#include "daemon/runtimes/table.h"

#define WORD_BYTES UINT64_C(8)
#define CALL_ALIGNMENT 16
#define SAVED_BYTES (3 * WORD_BYTES)
#define MAX_FRAME_BYTES (20 * WORD_BYTES)
#define MAX_CHAINED_FRAMES 1024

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

static bool return_by(const RuleQuery *query, uint64_t offset, FrameRule *ret) {
        const Abi abi = abi_of(ARCHITECTURE_X86_64);

        if (code_at(query, query->sp + offset) != CODE_IS_RUBY)
                return false;
        frame_rule_init(ret, RULE_MANAGED, &abi, (int32_t) (offset + WORD_BYTES));
        frame_rule_save(ret, abi.pc, -(int32_t) WORD_BYTES);
        if (query->fp + WORD_BYTES == query->sp + offset)
                frame_rule_save(ret, abi.fp, -2 * (int32_t) WORD_BYTES);
        return true;
}

/* Whether the frame pointers lead through generated code to the interpreter, and not to another library. */
static bool is_chained_to_ruby(const RuleQuery *query) {
        uint64_t fp = query->fp;

        for (int i = 0; i < MAX_CHAINED_FRAMES && code_at(query, fp + WORD_BYTES) == CODE_IS_ANONYMOUS; i++)
                if (!user_context_read(query->context, fp, &fp))
                        return false;
        return code_at(query, fp + WORD_BYTES) == CODE_IS_RUBY;
}

bool ruby_find_jit_rule(const InterpreterFacts *facts, const RuleQuery *query, FrameRule *ret) {
        const Abi abi = abi_of(ARCHITECTURE_X86_64);

        if (query->fp >= query->sp && code_at(query, query->fp + WORD_BYTES) == CODE_IS_ANONYMOUS) {
                frame_rule_init(ret, RULE_FRAME_POINTER, &abi, 0);
                return is_chained_to_ruby(query);
        }

        bool is_aligned = query->sp % CALL_ALIGNMENT == 0;
        if (is_aligned && return_by(query, SAVED_BYTES, ret))
                return true;
        for (uint64_t offset = is_aligned ? WORD_BYTES : 0; offset < MAX_FRAME_BYTES;
             offset += CALL_ALIGNMENT) {
                if (return_by(query, offset, ret))
                        return true;
                if (code_at(query, query->sp + offset) == CODE_IS_FOREIGN)
                        break;
        }
        return false;
}

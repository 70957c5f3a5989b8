#include "daemon/runtimes/python-trampolines.h"

#define NAME_PREFIX "py::"
#define MAX_TRAMPOLINE_BYTES 32
#define WORD_BYTES 8
#define CALL_ALIGNMENT 16

/* Its frame is one word, which aligns the stack for its call: padding, or the caller's frame pointer. */
bool python_trampoline_find_rule(RuntimeSource *source, const RuleQuery *query, FrameRule *ret) {
        const Abi abi = abi_of(ARCHITECTURE_X86_64);
        JitSymbol symbol;

        if (!code_map_find(&source->names, query->address, query->time_ns, &symbol) ||
            !startswith(symbol.name, NAME_PREFIX) || symbol.end - symbol.start > MAX_TRAMPOLINE_BYTES)
                return false;

        frame_rule_init(ret, RULE_STAND_IN, &abi,
                        query->sp % CALL_ALIGNMENT == 0 ? 2 * WORD_BYTES : WORD_BYTES);
        frame_rule_save(ret, abi.pc, -WORD_BYTES);
        if (query->fp == query->sp)
                frame_rule_save(ret, abi.fp, -2 * WORD_BYTES);
        return true;
}

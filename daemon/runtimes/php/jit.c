#include "daemon/runtimes/php/jit.h"

#include "daemon/runtimes/php/binary.h"

#define WORD_BYTES 8
#define CALL_ALIGNMENT 16
#define X86_64_RBX 3
/* A search that goes no further below its frame's end meets no stale word. */
#define PATTERN_PUSHED_BYTES UINT64_C(40)

/* How far below the loop's the stack pointer may be, up to 8.3: not at all; in a stub for assignments, as it
 * starts and later; and where a trace is left, with all registers saved. */
static const int32_t depths_bytes[] = { 0, 8, 16, 256 };

/* Shared memory, unlike that of PCRE's JIT. */
static bool is_opcache(const LiveMapping *mapping) {
        const char *path = mapping ? mapping->source->path : "";

        return startswith(path, "/dev/zero") || startswith(path, "/anon_hugepage") ||
               startswith(path, "/SYSV") || startswith(path, "[anon_shmem:");
}

static bool returns_to_file(const RuleQuery *query, uint64_t cfa) {
        uint64_t address;

        if (cfa % CALL_ALIGNMENT != 0 || !user_context_read(query->context, cfa - WORD_BYTES, &address))
                return false;

        const LiveMapping *mapping = address_space_find(query->space, address);
        return mapping && !is_generated_code(mapping->source->path);
}

static bool find_opcache_rule(const InterpreterFacts *facts, const RuleQuery *query, FrameRule *ret) {
        if (!php_binary_loop_rule(facts, ret))
                return false;

        ret->kind = RULE_MANAGED;
        if (ret->cfa_register == X86_64_RBP) /* which compiled code leaves alone */
                return true;
        FOREACH_ARRAY(depth, depths_bytes, ELEMENTSOF(depths_bytes)) {
                int32_t offset = (int32_t) ((uint32_t) ret->cfa_offset + (uint32_t) *depth);
                if (returns_to_file(query, query->sp + (uint64_t) offset)) {
                        ret->cfa_offset = offset;
                        break;
                }
        }
        return true;
}

/* They start with a stack, and then the place of the match, the start of the text and its end. */
static bool are_pattern_arguments(const UserContext *context, uint64_t address) {
        uint64_t words[4];

        for (size_t i = 0; i < ELEMENTSOF(words); i++)
                if (!user_context_read(context, address + i * WORD_BYTES, &words[i]))
                        return false;
        return words[2] != 0 && words[2] <= words[1] && words[1] <= words[3];
}

/* The arguments lie near the end of the caller's frame. Returns where that ends, or 0. */
static uint64_t find_cfa_below(const RuleQuery *query, uint64_t arguments) {
        if (!are_pattern_arguments(query->context, arguments))
                return 0;
        for (uint64_t offset = 0; offset <= PATTERN_PUSHED_BYTES; offset += WORD_BYTES)
                if (returns_to_file(query, arguments - PATTERN_PUSHED_BYTES + offset))
                        return arguments - PATTERN_PUSHED_BYTES + offset;
        return 0;
}

/* Each pattern's frame has another size. But rbp points at its arguments, and rbx does before that. While it
 * pushes or pops, they are close to the stack pointer. */
static uint64_t find_pattern_cfa(const RuleQuery *query) {
        const uint64_t *registers = query->context->registers;
        uint64_t cfa = find_cfa_below(query, query->fp);

        if (cfa != 0 || query->sp != registers[X86_64_RSP])
                return cfa;
        cfa = find_cfa_below(query, registers[X86_64_RBX]);
        for (uint64_t offset = 0; cfa <= query->sp && offset <= 2 * PATTERN_PUSHED_BYTES;
             offset += WORD_BYTES)
                cfa = find_cfa_below(query, query->sp + WORD_BYTES + offset);
        return cfa;
}

static bool find_pattern_rule(const RuleQuery *query, FrameRule *ret) {
        static const uint8_t pushed[] = { X86_64_RIP, X86_64_RBX, 15, 14, 13, X86_64_RBP };
        const Abi abi = abi_of(ARCHITECTURE_X86_64);
        uint64_t cfa = find_pattern_cfa(query), size = cfa - query->sp;

        if (cfa <= query->sp || size > INT32_MAX)
                return false;
        frame_rule_init(ret, RULE_DECLARED, &abi, (int32_t) size);
        for (size_t i = 0; i < MIN(ELEMENTSOF(pushed), size / WORD_BYTES); i++)
                frame_rule_save(ret, pushed[i], -WORD_BYTES * (int32_t) (i + 1));
        return true;
}

bool php_jit_find_rule(const InterpreterFacts *facts, const RuleQuery *query, FrameRule *ret) {
        return is_opcache(address_space_find(query->space, query->address))
                       ? find_opcache_rule(facts, query, ret)
                       : find_pattern_rule(query, ret);
}

#include "daemon/runtimes/php/jit.h"

#include "daemon/runtimes/php/binary.h"

#define WORD_BYTES 8
#define CALL_ALIGNMENT 16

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

bool php_jit_find_rule(const InterpreterFacts *facts, const RuleQuery *query, FrameRule *ret) {
        if (!is_opcache(address_space_find(query->space, query->address)) ||
            !php_binary_loop_rule(facts, ret))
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

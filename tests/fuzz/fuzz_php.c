/* Takes the input as a binary of PHP, as a stack of its compiled code, and as the names of a function. */

#include "common/unwind/unwind-table.h"
#include "daemon/runtimes/php/binary.h"
#include "daemon/runtimes/php/jit.h"
#include "daemon/runtimes/php/names.h"
#include "tests/fuzz/fuzz.h"

#define STACK_ADDRESS 0x7f0000000000

static void find_rules(const InterpreterFacts *facts, Bytes stack) {
        static const char *const paths[] = { "/dev/zero", "[anon]" };
        const UserContext context = { .stacks = { { STACK_ADDRESS, stack.data, (uint32_t) stack.size } } };

        FOREACH_ARRAY(path, paths, ELEMENTSOF(paths)) {
                _cleanup_(mapping_source_unrefp) MappingSource *source = mapping_source_new(*path, NULL);
                _cleanup_(address_space_deinit) LiveAddressSpace space = { 0 };
                const RuleQuery query = { .sp = STACK_ADDRESS,
                                          .fp = STACK_ADDRESS + stack.size / 16 * 8,
                                          .context = &context,
                                          .space = &space };
                FrameRule rule;

                if (source && address_space_map(&space, &(MappingReport){ .end = 1 }, source) >= 0 &&
                    php_jit_find_rule(facts, &query, &rule) && rule.saved_count > MAX_REGISTERS)
                        abort();
        }
}

static void study_binary(Bytes input) {
        static const BinaryRuntime runtime = { .add_rules = php_binary_add_rules };
        _cleanup_close_ int fd = fuzz_input_file(input.data, input.size);
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        _cleanup_(unwind_table_freep) UnwindTable *table = NULL;
        _cleanup_(buffer_deinit) Buffer facts = { 0 };

        if (elf_file_open(fd, &file) < 0 || !php_binary_detect(file, &facts) || facts.failed)
                return;
        (void) unwind_table_build(file, NULL, &runtime, &table);
        find_rules((const void *) facts.data, input);
}

static void name_function(Cursor input) {
        _cleanup_(buffer_deinit) Buffer function = { 0 }, file = { 0 };
        Description description = { .numbers = { cursor_u8(&input) } };

        FOREACH_ARRAY(piece, description.pieces, PHP_PIECE_FILE + 1)
                *piece = cursor_bytes(&input, cursor_u8(&input));
        if (php_name(&description, &function, &file) && function.size == 0)
                abort();
        (void) php_line(&description, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        study_binary((Bytes){ data, size });
        name_function(cursor_make(data, size, 0));
        return 0;
}

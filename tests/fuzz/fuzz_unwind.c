/* Builds the unwind table of an ELF file, then walks stacks that return to places all over its code. */

#include "common/unwind/go-rules.h"
#include "common/unwind/table-builder.h"
#include "common/unwind/walk.h"
#include "tests/fuzz/fuzz.h"

#define STACK_ADDRESS 0x7f0000000000
#define STACK_WORDS 256
#define MAX_FRAMES 64
#define WALKS 200

static int find_code(const void *userdata, uint64_t address, CodeRegion *ret) {
        const UnwindTable *table = userdata;

        if (address < table->start || address >= table->end)
                return -ENOENT;
        *ret = (CodeRegion){ .start = table->start, .end = table->end, .table = table };
        return 0;
}

static void walk_everywhere(const UnwindTable *table) {
        uint64_t words[STACK_WORDS];
        CapturedFrame frames[MAX_FRAMES];
        UserContext context = { .architecture = table->architecture,
                                .stacks = { { STACK_ADDRESS, (const void *) words, sizeof words } },
                                .chain = words,
                                .chain_count = STACK_WORDS };
        RowIterator rows = { .rows = &table->rows };

        for (size_t i = 0; i < STACK_WORDS; i++)
                words[i] =
                        i % 2 ? table->start + rows_next(&rows).end : STACK_ADDRESS + (i + 4) * sizeof *words;
        FOREACH_ARRAY(value, context.registers, MAX_REGISTERS)
                *value = STACK_ADDRESS + 8 * sizeof *words;

        rows = (RowIterator){ .rows = &table->rows };
        for (size_t i = 0; i < WALKS; i++) {
                RowRange range = rows_next(&rows);
                UserStack stack = { .frames = frames, .capacity = MAX_FRAMES };

                context.registers[abi_of(table->architecture).pc] = table->start + range.start;
                if (rows_find(&table->rows, range.start) != range.rule ||
                    walk_user_stack(&context, i % 2, &(CodeFinder){ .find = find_code, .userdata = table },
                                    &stack) < 0)
                        abort();
        }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = fuzz_input_file(data, size);
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        _cleanup_(unwind_table_freep) UnwindTable *table = NULL;
        _cleanup_(buffer_deinit) Buffer facts = { 0 };

        if (elf_file_open(fd, &file) < 0)
                return 0;
        (void) unwind_table_digest(file, file, 0);
        if (unwind_table_build(file, file, go_binary.detect(file, &facts) ? &go_binary : NULL, &table) >= 0)
                walk_everywhere(table);
        return 0;
}

/* Takes the input as a binary with V8, as the tables of optimised code, and as the names of a function. */

#include "common/unwind/unwind-table.h"
#include "daemon/runtimes/v8/v8.h"
#include "tests/fuzz/fuzz.h"

static void study_binary(Bytes input) {
        static const BinaryRuntime runtime = { .add_rules = v8_binary_add_rules };
        _cleanup_close_ int fd = fuzz_input_file(input.data, input.size);
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        _cleanup_(unwind_table_freep) UnwindTable *table = NULL;
        _cleanup_(buffer_deinit) Buffer facts = { 0 };

        if (elf_file_open(fd, &file) >= 0 && v8_binary_detect(file, &facts))
                (void) unwind_table_build(file, NULL, &runtime, &table);
}

static void check_position(const Description *description, uint64_t position) {
        V8Place places[V8_MAX_INLINING_DEPTH];
        size_t count = v8_unfold_position(description->pieces[V8_PIECE_INLININGS], position, places);

        if (count > 0 && places[count - 1].function != -1)
                abort();
}

static void study_function(Cursor input) {
        _cleanup_(buffer_deinit) Buffer function = { 0 }, file = { 0 }, landmarks = { 0 };
        const struct v8_layout layout = { .position_flag_bits = 1, .position_relocation = 15 };
        Description description = { 0 };

        description.numbers[V8_NUMBER_KIND] = cursor_u8(&input);
        description.numbers[V8_NUMBER_WIDE_PIECES] = cursor_u8(&input);
        FOREACH_ARRAY(piece, description.pieces, DESCRIPTION_PIECES)
                *piece = cursor_bytes(&input, cursor_u8(&input));
        if (!v8_is_glue(&description))
                (void) v8_name(&description, &function, &file);

        uint32_t offset = cursor_u8(&input);
        uint64_t position = v8_find_position(&layout, description.pieces[V8_PIECE_POSITIONS], offset);
        check_position(&description, position);

        description.numbers[V8_NUMBER_CODE_SIZE] = cursor_u8(&input);
        v8_make_landmarks(&layout, &description, &landmarks);
        (void) v8_find_landmark((Bytes){ landmarks.data, landmarks.size },
                                description.pieces[V8_PIECE_INLININGS], offset, &position);
        check_position(&description, position);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        study_binary((Bytes){ data, size });
        study_function(cursor_make(data, size, 0));
        return 0;
}

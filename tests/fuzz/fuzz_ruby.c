/* Takes the input as a binary of Ruby, as the description of a function, and as two stacks to weave. */
#include "daemon/runtimes/ruby/ruby.h"
#include "tests/fuzz/fuzz.h"

#define MAX_FRAMES 16

static void study_binary(Bytes input) {
        _cleanup_close_ int fd = fuzz_input_file(input.data, input.size);
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        _cleanup_(buffer_deinit) Buffer facts = { 0 };

        if (elf_file_open(fd, &file) >= 0 && ruby_detect(file, &facts) &&
            facts.size != sizeof(InterpreterFacts))
                abort();
}

static void name_function(Cursor input) {
        _cleanup_(buffer_deinit) Buffer function = { 0 }, file = { 0 };
        Description description = { 0 };
        uint32_t offset = cursor_u16(&input);

        FOREACH_ARRAY(number, description.numbers, RUBY_NUMBER_LINE_BYTES + 1)
                *number = cursor_uleb(&input);
        FOREACH_ARRAY(piece, description.pieces, RUBY_PIECE_LINE_INDEX + 1)
                *piece = cursor_bytes(&input, cursor_u8(&input));
        if (ruby_name(&description, &function, &file) && function.size == 0)
                abort();
        (void) ruby_line(&description, offset);
}

static void weave_stacks(Cursor input) {
        static const InterpreterFacts facts = { .loop = { { 1, 1 } } };
        NativeFrame natives[MAX_FRAMES] = { 0 };
        struct interpreter_frame frames[MAX_FRAMES] = { 0 };
        uint16_t places[MAX_FRAMES];
        Weave weave = { .facts = &facts, .natives = natives, .frames = frames, .places = places };

        weave.native_count = cursor_u8(&input) % MAX_FRAMES;
        weave.frame_count = cursor_u8(&input) % MAX_FRAMES;
        weave.natives_are_whole = cursor_u8(&input) % 2;
        for (size_t i = 0; i < MAX_FRAMES; i++) {
                unsigned bits = cursor_u8(&input);
                natives[i] = (NativeFrame){ .link_address = bits % 4, .is_generated = bits & 4 };
                frames[i].flags =
                        (bits & 8 ? FRAME_IS_ENTRY : 0U) | (bits & 16 ? RUBY_FRAME_IS_EXTENSION : 0U);
                frames[i].anchor = bits >> 7;
                places[i] = UINT16_MAX;
        }
        if (!ruby_weave(&weave))
                return;
        for (size_t i = 0; i < weave.frame_count; i++)
                if (places[i] > weave.native_count || (i > 0 && places[i] < places[i - 1]))
                        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        study_binary((Bytes){ data, size });
        name_function(cursor_make(data, size, 0));
        weave_stacks(cursor_make(data, size, 0));
        return 0;
}

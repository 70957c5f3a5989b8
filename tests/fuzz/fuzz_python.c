/* Takes the input as a binary of CPython, and as the description of a function. */

#include "daemon/runtimes/python/description.h"
#include "daemon/runtimes/python/detect.h"
#include "tests/fuzz/fuzz.h"

static void study_binary(Bytes input) {
        _cleanup_close_ int fd = fuzz_input_file(input.data, input.size);
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        _cleanup_(buffer_deinit) Buffer facts = { 0 };

        if (elf_file_open(fd, &file) >= 0 && python_detect(file, &facts) &&
            facts.size != sizeof(InterpreterFacts))
                abort();
}

static void name_function(Cursor input) {
        _cleanup_(buffer_deinit) Buffer function = { 0 }, file = { 0 };
        Description description = { 0 };
        uint32_t offset = cursor_u32(&input);

        FOREACH_ARRAY(number, description.numbers, PYTHON_NUMBER_MINOR + 1)
                *number = cursor_uleb(&input);
        FOREACH_ARRAY(piece, description.pieces, PYTHON_PIECE_LINES + 1)
                *piece = cursor_bytes(&input, cursor_u8(&input));
        (void) python_name(&description, &function, &file);
        if (python_line(&description, offset) > INT32_MAX)
                abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        study_binary((Bytes){ data, size });
        name_function(cursor_make(data, size, 0));
        return 0;
}

/* The input is the memory of a .NET process, from address 0. It starts with a method's address and size. */
#include "daemon/runtimes/dotnet/frames.h"
#include "tests/fuzz/fuzz.h"

#define METHOD_ID 7

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = fuzz_input_file(data, size);
        _cleanup_(buffer_deinit) Buffer batch = { 0 };
        Cursor input = cursor_make(data, size, 0);
        CompiledMethod method = { .id = METHOD_ID };

        method.code.start = cursor_u64(&input);
        method.code.size = cursor_u32(&input);
        dotnet_frames_pack(fd, &(CompiledMethods){ &method, 1 }, &batch);

        Cursor rest = cursor_make(batch.data, batch.size, 0);
        Code code;
        Bytes packed;
        if (!code_unpack(&rest, &code, &packed))
                abort();

        Cursor rows = cursor_make(packed.data, packed.size, 0);
        ManagedRow row = { 0 };
        for (uint64_t least = 0; cursor_remaining(&rows) > 0; least = row.offset + 1U) {
                cursor_copy(&rows, &row, sizeof row);
                if (row.offset < least || row.offset > code.size)
                        abort();
        }
        if (row.cfa_words != 0)
                abort();
        return 0;
}

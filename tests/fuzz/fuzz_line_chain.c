/* The input is a chain as nettraced-lines sends it, after a file may have made that do anything. */
#include "daemon/symbols/known-lines.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(known_lines_deinit) KnownLines known = { 0 };
        Cursor reply = cursor_make(data, size, 0);
        LineChain sent, kept;

        if (!line_chain_read(&reply, &sent) || known_lines_put(&known, size, &sent) < 0)
                return 0;
        if (!known_lines_get(&known, size, &kept) || kept.count != sent.count)
                abort();
        for (size_t i = 0; i < sent.count; i++)
                if (!streq(kept.frames[i].function, sent.frames[i].function) ||
                    !streq(kept.frames[i].file, sent.frames[i].file) ||
                    kept.frames[i].line != sent.frames[i].line)
                        abort();
        return 0;
}

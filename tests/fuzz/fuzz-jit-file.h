/* Takes an input through a file format's parser in two pieces, and on into a map of code. */
#pragma once

#include "daemon/runtimes/code-map.h"
#include "daemon/runtimes/file-reading.h"
#include "tests/fuzz/fuzz.h"

static inline void fuzz_find(const CodeMap *map, uint64_t address, int64_t time_ns) {
        JitSymbol symbol;
        if (code_map_find(map, address, time_ns, &symbol) &&
            (address < symbol.start || address >= symbol.end || strlen(symbol.name) > MAX_CODE_NAME_BYTES))
                abort();
}

static inline void fuzz_jit_file(const FileFormat *format, const uint8_t *data, size_t size) {
        _cleanup_(buffer_deinit) Buffer batch = { 0 };
        uint64_t offset = 0, memo = 0;

        for (size_t half = 1; half <= 2 && offset <= size * half / 2; half++) {
                FilePiece piece = { .content = cursor_make(data + offset, size * half / 2 - offset, offset),
                                    .since_ns = (int64_t) half,
                                    .now_ns = INT32_MAX,
                                    .memo = &memo,
                                    .batch = &batch };
                int64_t used = format->parse(&piece);
                if (used < 0)
                        break;
                offset += (uint64_t) used;
        }

        _cleanup_(code_map_clear) CodeMap map = { 0 };
        Cursor rest = cursor_make(batch.data, batch.size, 0);
        Code code;
        for (Bytes name; code_unpack(&rest, &code, &name);) {
                code_map_add(&map, &code, name);
                fuzz_find(&map, code.start, code.since_ns - 1);
                fuzz_find(&map, code.start + code.size, code.since_ns);
        }
}

#include "tests/fuzz/fuzz-jit-file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        fuzz_jit_file(&perf_map_format, data, size);
        return 0;
}

#include "daemon/runtimes/ready-to-run.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = fuzz_input_file(data, size);
        _cleanup_(buffer_deinit) Buffer batch = { 0 };

        (void) ready_to_run_read_stubs(fd, &(Mapping){ MIB, 2 * MIB }, bytes_of_text("Image"), &batch);
        free(ready_to_run_identify(fd));
        return 0;
}

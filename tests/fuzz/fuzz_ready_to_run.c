#include "daemon/runtimes/dotnet/ready-to-run.h"
#include "daemon/symbols/binary.h"
#include "daemon/symbols/pe-image.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = fuzz_input_file(data, size);
        _cleanup_(buffer_deinit) Buffer batch = { 0 };

        (void) ready_to_run_read_stubs(fd, &(LiveMapping){ MIB, 2 * MIB }, &batch);
        free(pe_image_identify(fd));

        _cleanup_(binary_unrefp) Binary *binary = NULL;
        if (binary_load_image(fd, &binary) < 0 && binary_load(fd, &binary) < 0)
                return 0;
        ARRAY_FOREACH(method, &binary->assemblies.methods)
                if (assemblies_find_method(&binary->assemblies, method->end - 1) != method)
                        abort();
        return 0;
}

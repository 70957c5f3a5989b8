#include "daemon/runtimes/dotnet/assemblies.h"
#include "daemon/runtimes/dotnet/pe-image.h"
#include "daemon/runtimes/dotnet/ready-to-run.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = fuzz_input_file(data, size);
        _cleanup_(buffer_deinit) Buffer batch = { 0 };

        (void) ready_to_run_read_stubs(fd, &(LiveMapping){ .start = MIB, .end = 2 * MIB }, &batch);
        free(pe_image_identify(fd));

        _cleanup_(precompiled_maps_deinit) PrecompiledMaps maps = { 0 };
        (void) ready_to_run_read_maps(fd, &maps);
        ARRAY_FOREACH(method, &maps.methods)
                if (method->position + method->size > maps.entries.size)
                        abort();

        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        _cleanup_(precompiled_deinit) Precompiled precompiled = { 0 };
        (void) elf_file_open(fd, &file);
        if (dotnet_files.read_precompiled(fd, file, &precompiled) < 0)
                return 0;
        ARRAY_FOREACH(method, &precompiled.methods)
                if (precompiled_find_method(&precompiled, method->end - 1) != method)
                        abort();
        return 0;
}

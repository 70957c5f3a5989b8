/* An ELF file, as the daemon searches it for allocators and as the opener checks a symbol of it. */

#include "daemon/capture/allocations/allocator-file.h"
#include "tests/fuzz/fuzz.h"

#define TRIED_SECTIONS 12
#define TRIED_SYMBOLS 6

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = fuzz_input_file(data, size);
        AllocatorFile file;
        ProbePlace place;

        if (allocator_file_read(fd, &file) >= 0)
                FOREACH_ARRAY(site, file.sites, file.site_count)
                        if (site->place.file_offset >= size ||
                            (startswith(probe_site_name(site), "_Z") && site->place.may_probe_return))
                                abort();

        for (ProbeSymbol symbol = { 0 }; symbol.section < TRIED_SECTIONS; symbol.section++)
                for (symbol.index = 0; symbol.index < TRIED_SYMBOLS; symbol.index++)
                        if (probe_place_find(fd, symbol, &place) >= 0 && place.file_offset >= size)
                                abort();
        return 0;
}

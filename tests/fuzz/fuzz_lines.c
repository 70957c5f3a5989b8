/* An ELF file with DWARF. It also stands for each file that it leads to. */

#include "common/lines/source-lines.h"
#include "tests/fuzz/chains.h"
#include "tests/fuzz/fuzz.h"

static int open_again(void *userdata, const char *path, const char *build_id) {
        return dup(*(int *) userdata);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = fuzz_input_file(data, size);
        const SourceFiles files = { .fd = fd,
                                    .debug_fd = -1,
                                    .path = "/input",
                                    .open = open_again,
                                    .userdata = &fd,
                                    .max_unpacked_bytes = MIB };
        SourceQuery queries[QUERY_COUNT];

        spread_queries(queries, 0, 16);
        (void) source_lines_find(&files, queries, QUERY_COUNT, check_chain, NULL);
        return 0;
}

/* Prints the names that the daemon would give a file's addresses: START SIZE NAME, the numbers in hex. */

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "daemon/symbols/binary.h"

int main(int argc, char **argv) {
        _cleanup_close_ int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
        _cleanup_(binary_unrefp) Binary *binary = NULL;
        _cleanup_(buffer_deinit) Buffer scratch = { 0 };

        if (fd < 0 || binary_load(fd, &binary) < 0)
                return EXIT_FAILURE;

        ARRAY_FOREACH(symbol, &binary->symbols.symbols)
                printf("%" PRIx64 " %" PRIx32 " %s\n", symbol->start, symbol->size,
                       binary_symbol_name(binary, symbol, &scratch));
        return EXIT_SUCCESS;
}

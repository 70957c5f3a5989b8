/* read_cuts FILE samples|records: reads the file cut to each size from 1 byte to the whole, in one process.
 * Prints a line for each: the size, the events that it gave, and "whole", "cut short" or the error. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "convert/read/sources/input.h"

static int read_cut(const char *path, uint64_t size, const ReadOptions *options, size_t *count,
                    Error *error) {
        _cleanup_(catalog_deinit) Catalog catalog = { 0 };
        _cleanup_(input_freep) Input *input = NULL;
        Event event;

        int r = catalog_init(&catalog);
        if (r < 0)
                return r;
        r = input_new(open(path, O_RDONLY | O_CLOEXEC), size, &catalog, options, error, &input);
        if (r < 0)
                return r;
        while ((r = input_next(input, error, &event)) > 0)
                *count += event.kind == (options->records ? EVENT_RECORD : EVENT_SAMPLE);
        return r;
}

int main(int argc, char **argv) {
        struct stat status;
        if (argc != 3 || stat(argv[1], &status) < 0)
                return EXIT_FAILURE;

        const ReadOptions options = { .records = streq(argv[2], "records") };
        for (size_t size = 1; size <= (size_t) status.st_size; size++) {
                Error error = { 0 };
                size_t count = 0;
                int r = read_cut(argv[1], size, &options, &count, &error);
                printf("%zu %zu %s\n", size, count,
                       r == 0          ? "whole"
                       : r == -ENODATA ? "cut short"
                                       : error_text(&error, r));
        }
        return EXIT_SUCCESS;
}

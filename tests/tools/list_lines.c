/* list_lines FILE [DEBUG-FILE [MAX-UNPACKED-BYTES]] reads lines of `ADDRESS [SYMBOL]`, the address in hex.
 * For each frame it prints the address, the function, the file and the line, with tabs between. */

#include <inttypes.h>
#include <stdio.h>

#include "common/lines/source-lines.h"

static int print_chain(void *userdata, size_t index, const SourceFrame *frames, size_t count) {
        const SourceQuery *queries = userdata;

        FOREACH_ARRAY(frame, frames, count)
                printf("%" PRIx64 "\t%s\t%s\t%" PRIu32 "\n", queries[index].address, frame->function ?: "",
                       frame->file, frame->line);
        return 0;
}

static void print_miss(void *userdata, const char *path) {
        (void) fprintf(stderr, "missing %s\n", path);
}

int main(int argc, char **argv) {
        if (argc < 2)
                return EXIT_FAILURE;

        _cleanup_close_ int fd = source_open_path(NULL, argv[1], NULL);
        _cleanup_close_ int debug_fd = argc > 2 ? source_open_path(NULL, argv[2], NULL) : -1;
        const SourceFiles files = { .fd = fd,
                                    .debug_fd = debug_fd,
                                    .path = argv[1],
                                    .debug_path = debug_fd >= 0 ? argv[2] : NULL,
                                    .open = source_open_path,
                                    .miss = print_miss,
                                    .max_unpacked_bytes = argc > 3 ? strtoull(argv[3], NULL, 10) : GIB };
        ARRAY(SourceQuery) queries = { 0 };
        _cleanup_free_ char *line = NULL;
        int r = 0;

        for (size_t size = 0; r >= 0 && getline(&line, &size, stdin) > 0;) {
                char *rest;
                SourceQuery query = { .address = strtoull(line, &rest, 16) };
                query.symbol = *rest == ' ' ? strndup(rest + 1, strcspn(rest + 1, "\n")) : NULL;
                r = ARRAY_APPEND(&queries, query);
        }
        if (r >= 0)
                r = source_lines_find(&files, queries.items, queries.count, print_chain, queries.items);
        if (r < 0)
                (void) fprintf(stderr, "%s\n", strerror(-r));

        ARRAY_FOREACH(query, &queries)
                free((char *) query->symbol);
        ARRAY_DEINIT(&queries);
        return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* pdb_lines ID ASSEMBLY PDB: prints "LINE FILE" for each "METHOD START END" that it reads. */

#include <fcntl.h>
#include <stdio.h>

#include "daemon/runtimes/dotnet/pdb-files.h"

int main(int argc, char **argv) {
        _cleanup_(portable_pdb_deinit) PortablePdb pdb = { 0 };
        _cleanup_close_ int root_fd = open("/", O_PATH | O_CLOEXEC);
        if (argc != 4 || strlen(argv[1]) != 2 * sizeof(PdbId))
                return EXIT_FAILURE;

        PdbClue clue = { .assembly_path = argv[2], .path = argv[3] };
        for (size_t i = 0; i < sizeof clue.id; i++)
                clue.id.bytes[i] =
                        (uint8_t) strtoul((char[]){ argv[1][2 * i], argv[1][2 * i + 1], 0 }, NULL, 16);
        int r = pdb_exists(root_fd, &clue) ? pdb_load(root_fd, &clue, NULL, SIZE_MAX, &pdb) : -ENOENT;
        if (r < 0) {
                puts(strerrorname_np(-r));
                return EXIT_SUCCESS;
        }

        for (char query[64], *rest; fgets(query, sizeof query, stdin);) {
                uint32_t method = (uint32_t) strtoul(query, &rest, 10);
                int64_t start = strtol(rest, &rest, 10), end = strtol(rest, NULL, 10);
                PdbLine found;
                if (portable_pdb_find(&pdb, method, start, end, &found))
                        printf("%u %.*s\n", found.line, (int) found.file.size, found.file.data);
                else
                        puts("none");
        }
        return EXIT_SUCCESS;
}

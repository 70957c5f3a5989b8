/* The input is a PDB, or an assembly that holds one, and then the PDB's id. */
#include "daemon/runtimes/dotnet/pdb-files.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        PdbId id;
        if (size < sizeof id)
                return 0;
        size -= sizeof id;
        memcpy(&id, data + size, sizeof id);

        _cleanup_close_ int fd = fuzz_input_file(data, size);
        _cleanup_(portable_pdb_deinit) PortablePdb pdb = { 0 };
        if (portable_pdb_parse((Bytes){ data, size }, &id, &pdb) < 0 &&
            pdb_load_embedded(fd, &id, NULL, SIZE_MAX, &pdb) < 0)
                return 0;

        for (uint32_t method = 0; method < 64; method++)
                for (int64_t offset = NO_IL_OFFSET; offset < 1000; offset = 4 * offset + 4) {
                        PdbLine found;
                        if (portable_pdb_find(&pdb, method, offset, 2 * offset, &found) &&
                            (found.file.data < pdb.content.data ||
                             found.file.data + found.file.size > pdb.content.data + pdb.content.size))
                                abort();
                }
        return 0;
}

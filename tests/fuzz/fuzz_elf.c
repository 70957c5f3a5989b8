/* An ELF file's headers, notes, symbol tables, PLT and debug link. */

#include "common/elf/debug-file.h"
#include "common/elf/elf-symbols.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = fuzz_input_file(data, size);
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        _cleanup_(symbol_table_deinit) CodeSymbolTable table = { 0 };
        _cleanup_(debug_file_deinit) DebugFile debug = { 0 };

        if (elf_file_open(fd, &file) >= 0 && debug_file_find(file, -1, "/nonexistent/input", &debug) >= 0 &&
            elf_symbols_add(file, NULL, &table) >= 0)
                finish_and_check(&table);
        return 0;
}

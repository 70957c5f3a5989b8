/* An ELF file's headers, notes and symbol tables. */

#include "common/elf/elf-symbols.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = fuzz_input_file(data, size);
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        _cleanup_(symbol_table_deinit) SymbolTable table = { 0 };

        if (elf_file_open(fd, &file) >= 0 && elf_symbols_add(file, NULL, &table) >= 0)
                symbol_table_finish(&table);
        return 0;
}

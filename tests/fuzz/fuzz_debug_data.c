/* The content of .gnu_debugdata. */

#include "common/elf/debug-data.h"
#include "common/elf/elf-symbols.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        _cleanup_(symbol_table_deinit) CodeSymbolTable table = { 0 };

        if (debug_data_open((Bytes){ data, size }, &file) >= 0 && elf_symbols_add(file, NULL, &table) >= 0)
                finish_and_check(&table);
        return 0;
}

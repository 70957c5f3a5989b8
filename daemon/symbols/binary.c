#include "daemon/symbols/binary.h"

#include "common/elf/elf-symbols.h"

int binary_load(int fd, Binary **ret) {
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        int r = elf_file_open(fd, &file);
        if (r < 0)
                return r;

        _cleanup_(binary_unrefp) Binary *binary = calloc(1, sizeof *binary);
        if (!binary)
                return -ENOMEM;
        binary->references = 1;
        binary->layout = file->layout;

        r = elf_symbols_add(file, &binary->symbols);
        if (r < 0 || (r = unwind_table_build(file, NULL, &binary->unwind)) < 0)
                return r;
        symbol_table_finish(&binary->symbols);
        *ret = TAKE_PTR(binary);
        return 0;
}

Binary *binary_ref(Binary *binary) {
        binary->references++;
        return binary;
}

void binary_unref(Binary *binary) {
        if (!binary || --binary->references > 0)
                return;
        symbol_table_deinit(&binary->symbols);
        unwind_table_free(binary->unwind);
        free(binary);
}

const char *binary_symbol_name(const Binary *binary, const Symbol *symbol, Buffer *scratch) {
        return symbol_table_name(&binary->symbols, symbol);
}

size_t binary_memory_bytes(const Binary *binary) {
        return sizeof *binary + symbol_table_memory_bytes(&binary->symbols) +
               unwind_table_memory_bytes(binary->unwind);
}

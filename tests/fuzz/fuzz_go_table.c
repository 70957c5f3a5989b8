/* The content of .gopclntab. */

#include "common/elf/go-table.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(symbol_table_deinit) CodeSymbolTable table = { 0 };
        GoTable go;

        if (go_table_parse(cursor_make(data, size, 0), &go) && go_table_add_symbols(&go, &table) >= 0)
                finish_and_check(&table);
        return 0;
}

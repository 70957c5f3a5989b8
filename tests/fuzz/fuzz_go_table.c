/* The content of .gopclntab. The trees of inlined calls are read from it too. */

#include "common/lines/go-lines.h"
#include "tests/fuzz/chains.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/symbols.h"

static bool read_image(void *userdata, uint64_t address, void *destination, size_t size) {
        Cursor image = *(const Cursor *) userdata;
        cursor_seek(&image, address);
        cursor_copy(&image, destination, size);
        return !image.failed;
}

/* The input ends with the base of the trees. */
static uint64_t read_module_word(void *userdata, size_t index) {
        uint64_t word;
        return read_image(userdata, ((const Cursor *) userdata)->size - sizeof word, &word, sizeof word)
                       ? word
                       : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(symbol_table_deinit) CodeSymbolTable table = { 0 };
        _cleanup_(targets_deinit) Targets targets = { 0 };
        Cursor input = cursor_make(data, size, 0);
        const GoImage image = { .read = read_image, .module_word = read_module_word, .userdata = &input };
        SourceQuery queries[QUERY_COUNT];
        GoTable go;

        if (!go_table_parse(input, &go))
                return 0;
        if (go_table_add_symbols(&go, &table) >= 0)
                finish_and_check(&table);

        spread_queries(queries, go.text_start, KIB);
        if (targets_init(&targets, queries, QUERY_COUNT) >= 0 && go_lines_find(&go, &image, &targets) >= 0)
                (void) targets_deliver(&targets, check_chain, NULL);
        return 0;
}

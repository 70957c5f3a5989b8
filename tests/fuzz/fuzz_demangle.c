/* A mangled name. */

#include "common/elf/demangle.h"
#include "common/elf/symbol-table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_free_ char *name = strndup((const char *) data, size);
        _cleanup_(buffer_deinit) Buffer scratch = { 0 };

        if (name && strlen(demangle(name, &scratch)) > size + SYMBOL_MAX_NAME_BYTES)
                abort();
        return 0;
}

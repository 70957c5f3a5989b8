#include "daemon/symbols/readable-names.h"

#include "common/base/hash.h"
#include "common/elf/demangle.h"

/* Several times what a compiler's samples need. When either is reached, the cache starts over. */
#define MAX_TEXT_BYTES MIB
#define MAX_NAMES 24000

void readable_names_deinit(ReadableNames *names) {
        id_map_deinit(&names->offsets);
        buffer_deinit(&names->text);
        buffer_deinit(&names->scratch);
}

const char *readable_names_get(ReadableNames *names, const Binary *binary, const CodeSymbol *symbol) {
        const char *name = packed_names_are_empty(&binary->packed_names)
                                   ? symbol_table_name(&binary->symbols, symbol)
                                   : NULL;
        if (name && !name_is_mangled(name))
                return name;

        uint64_t key = hash_u64(symbol->start, binary->digest);
        uint64_t offset = id_map_get_number(&names->offsets, key);
        if (offset != 0)
                return (const char *) names->text.data + offset - 1;

        name = binary_symbol_name(binary, symbol, &names->scratch);
        size_t size = strlen(name) + 1;
        if (names->text.failed || names->text.size + size > MAX_TEXT_BYTES ||
            names->offsets.count >= MAX_NAMES) {
                id_map_clear(&names->offsets);
                buffer_clear(&names->text);
        }
        buffer_append(&names->text, name, size);
        if (!names->text.failed)
                (void) id_map_put_number(&names->offsets, key, names->text.size - size + 1);
        return name;
}

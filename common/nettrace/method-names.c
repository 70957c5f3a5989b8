#include "common/nettrace/method-names.h"

#include <ctype.h>

#define ADDRESS_MARK "pMT: "

size_t method_name_drop_addresses(char *name, size_t size) {
        char *kept = memmem(name, size, ADDRESS_MARK, strlen(ADDRESS_MARK));
        if (!kept)
                return size;

        for (const char *next = kept, *end = name + size; next < end;) {
                if ((size_t) (end - next) < strlen(ADDRESS_MARK) ||
                    memcmp(next, ADDRESS_MARK, strlen(ADDRESS_MARK)) != 0) {
                        *kept++ = *next++;
                        continue;
                }
                next += strlen(ADDRESS_MARK);
                while (next < end && (isxdigit((unsigned char) *next) || *next == 'x'))
                        next++;
                *kept++ = '?';
        }
        return (size_t) (kept - name);
}

size_t symbol_name_spell(const SymbolName *name, Bytes ret_pieces[static MAX_SYMBOL_NAME_PIECES]) {
        if (name->module.size == 0) {
                ret_pieces[0] = name->function;
                return 1;
        }

        const Bytes pieces[MAX_SYMBOL_NAME_PIECES] = { name->return_type, bytes_of_text(" ["),
                                                       name->module,      bytes_of_text("] "),
                                                       name->function,    bytes_of_text("["),
                                                       name->tier,        bytes_of_text("]") };
        memcpy(ret_pieces, pieces, sizeof pieces);
        return ELEMENTSOF(pieces);
}

static Bytes between(const uint8_t *start, const uint8_t *end) {
        return (Bytes){ start, (size_t) (end - start) };
}

/* The return type may hold assemblies too, but with no space after them. */
SymbolName symbol_name_parse(Bytes text) {
        const SymbolName plain = { .function = text };
        if (text.size == 0 || text.data[text.size - 1] != ']')
                return plain;

        const uint8_t *start = text.data, *end = start + text.size, *close = start, *open = NULL;
        while (!open) {
                const uint8_t *from = close + 1;
                close = memmem(from, (size_t) (end - from), "] ", 2);
                if (!close)
                        return plain;
                open = memrchr(from, '[', (size_t) (close - from));
                if (open && (open[-1] != ' ' || open + 1 == close))
                        open = NULL;
        }

        const uint8_t *method = close + 2, *tier = memrchr(start, '[', text.size);
        if (tier <= method || tier[-1] != ')' || !memmem(method, (size_t) (end - method), "::", 2))
                return plain;
        return (SymbolName){ .function = between(method, tier),
                             .module = between(open + 1, close),
                             .return_type = between(start, open - 1),
                             .tier = between(tier + 1, end - 1) };
}

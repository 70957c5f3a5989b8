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

void method_name_pack(const MethodName *name, Buffer *symbol) {
        buffer_append(symbol, name->return_type.data, name->return_type.size);
        buffer_append_text(symbol, " [");
        buffer_append(symbol, name->assembly.data, name->assembly.size);
        buffer_append_text(symbol, "] ");
        buffer_append(symbol, name->method.data, name->method.size);
        buffer_append_u8(symbol, '[');
        buffer_append(symbol, name->tier.data, name->tier.size);
        buffer_append_u8(symbol, ']');
}

/* The return type may hold assemblies too, but with no space after them. */
bool method_name_unpack(Bytes symbol, Bytes *ret_assembly, Bytes *ret_method) {
        if (symbol.size == 0 || symbol.data[symbol.size - 1] != ']')
                return false;

        const uint8_t *start = symbol.data, *end = start + symbol.size, *close = start, *open = NULL;
        while (!open) {
                const uint8_t *from = close + 1;
                close = memmem(from, (size_t) (end - from), "] ", 2);
                if (!close)
                        return false;
                open = memrchr(from, '[', (size_t) (close - from));
                if (open && (open[-1] != ' ' || open + 1 == close))
                        open = NULL;
        }

        const uint8_t *method = close + 2, *tier = memrchr(start, '[', symbol.size);
        if (tier <= method || tier[-1] != ')' || !memmem(method, (size_t) (end - method), "::", 2))
                return false;
        *ret_assembly = (Bytes){ open + 1, (size_t) (close - open - 1) };
        *ret_method = (Bytes){ method, (size_t) (tier - method) };
        return true;
}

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

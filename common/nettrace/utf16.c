#include "common/nettrace/utf16.h"

#include <unistr.h>

#define REPLACEMENT_CHARACTER 0xfffd
#define MAX_UTF8_BYTES 4

void utf16_read(Cursor *cursor, Buffer *text) {
        for (uint16_t unit; (unit = cursor_u16(cursor)) != 0;) {
                if (unit < 0x80) {
                        buffer_append_u8(text, (uint8_t) unit);
                        continue;
                }

                Cursor ahead = *cursor;
                const uint16_t units[] = { unit, cursor_u16(&ahead) };
                ucs4_t character;
                if (u16_mbtoucr(&character, units, ELEMENTSOF(units)) == ELEMENTSOF(units))
                        *cursor = ahead;

                uint8_t bytes[MAX_UTF8_BYTES];
                buffer_append(text, bytes, (size_t) u8_uctomb(bytes, character, sizeof bytes));
        }
}

void utf16_append_character(Buffer *units, uint32_t code_point) {
        uint16_t pair[2];

        if (code_point <= UINT16_MAX)
                buffer_append_u16(units, (uint16_t) code_point);
        else if (u16_uctomb(pair, code_point, ELEMENTSOF(pair)) > 0)
                buffer_append(units, pair, sizeof pair);
        else
                buffer_append_u16(units, REPLACEMENT_CHARACTER);
}

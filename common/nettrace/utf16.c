#include "common/nettrace/utf16.h"

#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE 0xdc00
#define SURROGATE_BITS 0x3ffU
#define REPLACEMENT_CHARACTER 0xfffd

static bool is_surrogate(uint32_t unit, uint32_t kind) {
        return (unit & ~SURROGATE_BITS) == kind;
}

static void append_beyond_ascii(Buffer *text, uint32_t code_point) {
        static const uint8_t lead[] = { 0, 0xc0, 0xe0, 0xf0 };
        unsigned following = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;

        buffer_append_u8(text, (uint8_t) (lead[following] | code_point >> (6 * following)));
        while (following-- > 0)
                buffer_append_u8(text, (uint8_t) (0x80 | ((code_point >> (6 * following)) & 0x3f)));
}

void utf16_read(Cursor *cursor, Buffer *text) {
        for (uint32_t unit; (unit = cursor_u16(cursor)) != 0;) {
                if (unit < 0x80) {
                        buffer_append_u8(text, (uint8_t) unit);
                        continue;
                }

                Cursor ahead = *cursor;
                uint32_t next = cursor_u16(&ahead);
                if (is_surrogate(unit, HIGH_SURROGATE) && is_surrogate(next, LOW_SURROGATE)) {
                        unit = 0x10000 + ((unit & SURROGATE_BITS) << 10 | (next & SURROGATE_BITS));
                        *cursor = ahead;
                } else if (is_surrogate(unit, HIGH_SURROGATE) || is_surrogate(unit, LOW_SURROGATE))
                        unit = REPLACEMENT_CHARACTER;
                append_beyond_ascii(text, unit);
        }
}

void utf16_append_character(Buffer *units, uint32_t code_point) {
        if (code_point > 0x10ffff)
                code_point = REPLACEMENT_CHARACTER;
        if (code_point >= 0x10000) {
                buffer_append_u16(units, (uint16_t) (HIGH_SURROGATE | (code_point - 0x10000) >> 10));
                code_point = LOW_SURROGATE | (code_point & SURROGATE_BITS);
        }
        buffer_append_u16(units, (uint16_t) code_point);
}

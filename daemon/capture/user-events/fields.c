#include "daemon/capture/user-events/fields.h"

#include "common/base/text.h"
#include "common/nettrace/utf16.h"

size_t field_begin(Buffer *list, Bytes name) {
        _cleanup_(buffer_deinit) Buffer valid = { 0 };
        size_t begun = list->size;

        text_append_utf8(&valid, name);
        list->failed |= valid.failed;
        buffer_append_u16(list, 0);
        buffer_append_uleb(list, valid.size);
        buffer_append(list, valid.data, valid.size);
        return begun;
}

void field_end(Buffer *list, size_t begun) {
        uint16_t size = (uint16_t) (list->size - begun - sizeof size);
        if (!list->failed)
                memcpy(list->data + begun, &size, sizeof size);
}

NettraceType field_integer_type(size_t size_bytes, bool is_signed) {
        return NETTRACE_TYPE_INT8 + 2 * __builtin_ctzl(size_bytes) + !is_signed;
}

static void append_units(Buffer *payload, Bytes units, size_t unit_bytes) {
        Cursor cursor = cursor_make(units.data, units.size, 0);

        for (;;) {
                uint32_t unit = 0;
                cursor_copy(&cursor, &unit, unit_bytes);
                utf16_append_character(payload, unit);
                if (unit == 0)
                        return;
        }
}

void value_append_string(Buffer *payload, Bytes units, size_t unit_bytes) {
        if (unit_bytes > 1) {
                append_units(payload, units, unit_bytes);
                return;
        }

        Cursor cursor = cursor_make(units.data, units.size, 0);
        for (uint32_t character; (character = text_read_character(&cursor)) != 0;)
                utf16_append_character(payload, character);
        buffer_append_u16(payload, 0);
}

void value_append_latin1(Buffer *payload, Bytes text) {
        append_units(payload, text, 1);
}

void value_append_array(Buffer *payload, Bytes elements, size_t element_bytes) {
        size_t count = MIN(elements.size / element_bytes, (size_t) UINT16_MAX);

        buffer_append_u16(payload, (uint16_t) count);
        buffer_append(payload, elements.data, count * element_bytes);
}

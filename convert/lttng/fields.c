#include "convert/lttng/fields.h"

#include "common/base/text.h"
#include "common/nettrace/format.h"

/* What lies deeper is left out. */
#define MAX_DEPTH 8

static bool is_a(const bt_field_class *class, bt_field_class_type type) {
        return bt_field_class_type_is(bt_field_class_get_type(class), type);
}

static unsigned log2_of_bytes(const bt_field_class *integer) {
        uint64_t bits = bt_field_class_integer_get_field_value_range(integer);
        return (unsigned) ((bits > 8) + (bits > 16) + (bits > 32));
}

// NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it
static unsigned type_code(const bt_field_class *class, unsigned depth) {
        if (is_a(class, BT_FIELD_CLASS_TYPE_INTEGER))
                return NETTRACE_TYPE_INT8 + 2 * log2_of_bytes(class) +
                       is_a(class, BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER);
        if (is_a(class, BT_FIELD_CLASS_TYPE_STRING))
                return NETTRACE_TYPE_UTF16_STRING;
        if (is_a(class, BT_FIELD_CLASS_TYPE_REAL))
                return is_a(class, BT_FIELD_CLASS_TYPE_SINGLE_PRECISION_REAL) ? NETTRACE_TYPE_FLOAT
                                                                              : NETTRACE_TYPE_DOUBLE;
        if (depth >= MAX_DEPTH)
                return NETTRACE_TYPE_NONE;
        if (is_a(class, BT_FIELD_CLASS_TYPE_STRUCTURE))
                return NETTRACE_TYPE_OBJECT;
        if (is_a(class, BT_FIELD_CLASS_TYPE_ARRAY) &&
            type_code(bt_field_class_array_borrow_element_field_class_const(class), depth + 1) !=
                    NETTRACE_TYPE_NONE)
                return NETTRACE_TYPE_ARRAY;
        return NETTRACE_TYPE_NONE;
}

static void patch_u16(Buffer *out, size_t offset, size_t value) {
        uint16_t narrow = (uint16_t) MIN(value, UINT16_MAX);
        if (!out->failed)
                memcpy(out->data + offset, &narrow, sizeof narrow);
}

static void describe_members(const bt_field_class *structure, unsigned depth, Buffer *out);

static void describe_type(const bt_field_class *class, unsigned depth, Buffer *out) {
        unsigned code = type_code(class, depth);

        buffer_append_u8(out, (uint8_t) code);
        if (code == NETTRACE_TYPE_OBJECT)
                describe_members(class, depth + 1, out);
        else if (code == NETTRACE_TYPE_ARRAY)
                describe_type(bt_field_class_array_borrow_element_field_class_const(class), depth + 1, out);
}

static void describe_members(const bt_field_class *structure, unsigned depth, Buffer *out) {
        size_t count_offset = out->size, count = 0;

        buffer_append_u16(out, 0);
        for (uint64_t i = 0; i < bt_field_class_structure_get_member_count(structure); i++) {
                const bt_field_class_structure_member *member =
                        bt_field_class_structure_borrow_member_by_index_const(structure, i);
                const bt_field_class *class =
                        bt_field_class_structure_member_borrow_field_class_const(member);
                const char *name = bt_field_class_structure_member_get_name(member);
                if (type_code(class, depth) == NETTRACE_TYPE_NONE)
                        continue;

                size_t size_offset = out->size;
                buffer_append_u16(out, 0);
                buffer_append_uleb(out, strlen(name));
                buffer_append_text(out, name);
                describe_type(class, depth, out);
                patch_u16(out, size_offset, out->size - size_offset - sizeof(uint16_t));
                count++;
        }
        patch_u16(out, count_offset, count);
}

static void append_utf16(const char *text, Buffer *out) {
        _cleanup_(buffer_deinit) Buffer valid = { 0 };
        text_append_utf8(&valid, bytes_of_text(text));
        out->failed |= valid.failed;

        for (Cursor cursor = cursor_make(valid.data, valid.size, 0); cursor_remaining(&cursor) > 0;) {
                uint32_t point = cursor_u8(&cursor);
                unsigned following = (unsigned) ((point >= 0xc0) + (point >= 0xe0) + (point >= 0xf0));
                if (following > 0)
                        point &= 0x3fU >> following;
                while (following-- > 0)
                        point = point << 6 | (cursor_u8(&cursor) & 0x3fU);

                if (point > UINT16_MAX) {
                        buffer_append_u16(out, (uint16_t) (0xd800 | (point - 0x10000) >> 10));
                        point = 0xdc00 | (point & 0x3ff);
                }
                buffer_append_u16(out, (uint16_t) point);
        }
        buffer_append_u16(out, 0);
}

static void append_value(const bt_field *field, unsigned depth, Buffer *out);

static void append_members(const bt_field *structure, unsigned depth, Buffer *out) {
        uint64_t count = bt_field_class_structure_get_member_count(bt_field_borrow_class_const(structure));
        for (uint64_t i = 0; i < count; i++)
                append_value(bt_field_structure_borrow_member_field_by_index_const(structure, i), depth, out);
}

static void append_elements(const bt_field *array, uint64_t count, unsigned depth, Buffer *out) {
        for (uint64_t i = 0; i < count; i++)
                append_value(bt_field_array_borrow_element_field_by_index_const(array, i), depth, out);
}

static void append_value(const bt_field *field, unsigned depth, Buffer *out) {
        const bt_field_class *class = bt_field_borrow_class_const(field);

        switch (type_code(class, depth)) {
        case NETTRACE_TYPE_NONE:
                break;
        case NETTRACE_TYPE_OBJECT:
                append_members(field, depth + 1, out);
                break;
        case NETTRACE_TYPE_ARRAY: {
                uint16_t count = (uint16_t) MIN(bt_field_array_get_length(field), UINT16_MAX);
                buffer_append_u16(out, count);
                append_elements(field, count, depth + 1, out);
                break;
        }
        case NETTRACE_TYPE_UTF16_STRING:
                append_utf16(bt_field_string_get_value(field), out);
                break;
        case NETTRACE_TYPE_FLOAT:
                buffer_append(out, &(float){ bt_field_real_single_precision_get_value(field) },
                              sizeof(float));
                break;
        case NETTRACE_TYPE_DOUBLE:
                buffer_append(out, &(double){ bt_field_real_double_precision_get_value(field) },
                              sizeof(double));
                break;
        default:
                buffer_append(out, &(uint64_t){ field_integer(field) }, (size_t) 1 << log2_of_bytes(class));
        }
}
// NOLINTEND(misc-no-recursion)

void fields_describe(const bt_field_class *structure, Buffer *out) {
        describe_members(structure, 1, out);
}

void fields_append(const bt_field *structure, Buffer *out) {
        append_members(structure, 1, out);
}

void fields_append_elements(const bt_field *array, uint64_t count, Buffer *out) {
        append_elements(array, count, 2, out);
}

uint64_t field_integer(const bt_field *integer) {
        return is_a(bt_field_borrow_class_const(integer), BT_FIELD_CLASS_TYPE_SIGNED_INTEGER)
                       ? (uint64_t) bt_field_integer_signed_get_value(integer)
                       : bt_field_integer_unsigned_get_value(integer);
}

#include "convert/payload/field-values.h"

#include <math.h>

#include "common/nettrace/utf16.h"
#include "convert/payload/scalars.h"

#define FOREACH_MEMBER(member, layout, object)                                            \
        for (uint32_t member = (object) + 1; member < (layout)->fields.items[object].end; \
             member = (layout)->fields.items[member].end)

static Bytes name_of(const Layout *layout, uint32_t index) {
        const Field *field = &layout->fields.items[index];
        return (Bytes){ layout->labels.data + field->label_offset, field->label_size - strlen("=") };
}

static uint32_t find_member(const Layout *layout, uint32_t object, const char *path) {
        FOREACH_MEMBER(member, layout, object) {
                Bytes name = name_of(layout, member);
                if (strncmp(path, (const char *) name.data, name.size) != 0)
                        continue;
                if (path[name.size] == 0)
                        return member;

                uint32_t inner = path[name.size] == '.' && layout->fields.items[member].kind == FIELD_OBJECT
                                         ? find_member(layout, member, path + name.size + 1)
                                         : NO_FIELD;
                if (inner != NO_FIELD)
                        return inner;
        }
        return NO_FIELD;
}

uint32_t field_find(const Layout *layout, const char *name) {
        return find_member(layout, 0, name);
}

bool field_is_quantity(const Field *field) {
        FieldKind kind = field->kind;
        return !field->is_hex && ((kind >= FIELD_I8 && kind <= FIELD_DECIMAL) || kind == FIELD_VARINT ||
                                  kind == FIELD_VARUINT || kind == FIELD_BOOL8 || kind == FIELD_BOOL32);
}

static void list_members(const Layout *layout, uint32_t object, Buffer *path, Buffer *names) {
        size_t path_size = path->size;

        FOREACH_MEMBER(member, layout, object) {
                Bytes name = name_of(layout, member);

                path->size = path_size;
                buffer_append(path, name.data, name.size);
                if (layout->fields.items[member].kind == FIELD_OBJECT) {
                        buffer_append_u8(path, '.');
                        list_members(layout, member, path, names);
                } else if (field_is_quantity(&layout->fields.items[member]) &&
                           path->size <= FIELD_MAX_LISTED_NAME_BYTES) {
                        buffer_append(names, path->data, path->size);
                        buffer_append_u8(names, 0);
                }
        }
}

void field_list_quantities(const Layout *layout, Buffer *names) {
        _cleanup_(buffer_deinit) Buffer path = { 0 };

        list_members(layout, 0, &path, names);
        names->failed |= path.failed;
}

static double read_decimal(Decoder *decoder, Cursor *cursor) {
        buffer_clear(&decoder->skipped);
        scalar_append_decimal(&decoder->skipped, cursor);

        const char *digits = buffer_text(&decoder->skipped);
        return digits ? strtod(digits, NULL) : NAN;
}

static double read_number(Decoder *decoder, FieldKind kind, Cursor *cursor) {
        float single;
        double real;

        // clang-format off
        switch (kind) {
        case FIELD_BOOL8:   return cursor_u8(cursor) != 0;
        case FIELD_BOOL32:  return cursor_u32(cursor) != 0;
        case FIELD_U8:      return cursor_u8(cursor);
        case FIELD_U16:     return cursor_u16(cursor);
        case FIELD_U32:     return cursor_u32(cursor);
        case FIELD_U64:     return (double) cursor_u64(cursor);
        case FIELD_VARUINT: return (double) cursor_uleb(cursor);
        case FIELD_I8:      return (int8_t) cursor_u8(cursor);
        case FIELD_I16:     return (int16_t) cursor_u16(cursor);
        case FIELD_I32:     return (int32_t) cursor_u32(cursor);
        case FIELD_I64:     return (double) (int64_t) cursor_u64(cursor);
        case FIELD_VARINT:  return (double) scalar_read_zigzag(cursor);
        case FIELD_FLOAT:   cursor_copy(cursor, &single, sizeof single); return single;
        case FIELD_DOUBLE:  cursor_copy(cursor, &real, sizeof real); return real;
        case FIELD_DECIMAL: return read_decimal(decoder, cursor);
        default:            return NAN;
        }
        // clang-format on
}

double field_read_number(Decoder *decoder, const Layout *layout, uint32_t index, Bytes payload) {
        Cursor cursor = decoder_seek_field(decoder, layout, index, payload);
        double number = read_number(decoder, layout->fields.items[index].kind, &cursor);
        return cursor.failed ? NAN : number;
}

void field_append_text(Decoder *decoder, const Layout *layout, uint32_t index, Bytes payload, Buffer *text) {
        size_t start = text->size;
        if (layout->fields.items[index].kind != FIELD_UTF16_STRING)
                return;

        Cursor cursor = decoder_seek_field(decoder, layout, index, payload);
        utf16_read(&cursor, text);
        if (cursor.failed)
                text->size = start;
}

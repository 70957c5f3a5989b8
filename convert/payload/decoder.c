#include "convert/payload/decoder.h"

#include "common/base/text.h"
#include "common/nettrace/utf16.h"
#include "convert/payload/scalars.h"
#include "convert/stream/output.h"

#define LOC_SIZE_SHIFT 16
#define LOC_OFFSET_MASK 0xffffU
/* For an array that fills its range of bytes. */
#define ALL_ELEMENTS UINT64_MAX

#define PROBLEM_SHORT "the payload does not fit its fields"
#define PROBLEM_UNREADABLE "a field's type is unknown or damaged"
#define PROBLEM_DEEP "the fields are nested too deeply"
#define PROBLEM_LONG "the fields are too long to show"

typedef struct Walk {
        Decoder *decoder;
        const Layout *layout;
        Bytes payload;
        Buffer *text;
        size_t max_text_size;
        uint64_t count;       /* for counted arrays */
        uint64_t located_end; /* of the last range that a RelLoc or a DataLoc named */
        const char *problem;
} Walk;

void decoder_deinit(Decoder *decoder) {
        buffer_deinit(&decoder->units);
        buffer_deinit(&decoder->utf8);
        buffer_deinit(&decoder->skipped);
}

static bool stop(Walk *walk, const char *problem) {
        walk->problem = problem;
        return false;
}

static bool goes_on(Walk *walk) {
        if (!walk->problem && (walk->text->size > walk->max_text_size || walk->text->failed))
                walk->problem = PROBLEM_LONG;
        return !walk->problem;
}

static void append_converted(Walk *walk) {
        Decoder *decoder = walk->decoder;
        walk->text->failed |= decoder->units.failed || decoder->utf8.failed;
        text_append_json(walk->text, (Bytes){ decoder->utf8.data, decoder->utf8.size });
}

static void append_terminated_string(Walk *walk, Cursor *cursor) {
        buffer_clear(&walk->decoder->utf8);
        utf16_read(cursor, &walk->decoder->utf8);
        append_converted(walk);
}

/* A NUL among the units is kept. */
static void append_utf16(Walk *walk, Bytes units) {
        Decoder *decoder = walk->decoder;

        buffer_clear(&decoder->utf8);
        buffer_clear(&decoder->units);
        buffer_append(&decoder->units, units.data, units.size);
        buffer_append_u16(&decoder->units, 0);

        Cursor cursor = cursor_make(decoder->units.data, decoder->units.size, 0);
        for (utf16_read(&cursor, &decoder->utf8); cursor_remaining(&cursor) > 0;
             utf16_read(&cursor, &decoder->utf8))
                buffer_append_u8(&decoder->utf8, 0);
        append_converted(walk);
}

static Bytes before_nul(Bytes units, size_t unit_bytes) {
        Cursor cursor = cursor_make(units.data, units.size, 0);
        size_t size = 0;

        while ((unit_bytes == 1 ? cursor_u8(&cursor) : cursor_u16(&cursor)) != 0)
                size += unit_bytes;
        return (Bytes){ units.data, size };
}

static void append_units(Walk *walk, FieldKind unit, Cursor *cursor, uint64_t count, bool ends_at_nul) {
        size_t unit_bytes = unit == FIELD_UTF8_UNIT ? 1 : 2;
        if (count == ALL_ELEMENTS)
                count = (cursor_remaining(cursor) + unit_bytes - 1) / unit_bytes;

        Bytes units = cursor_bytes(cursor, count * unit_bytes);
        if (ends_at_nul)
                units = before_nul(units, unit_bytes);
        if (unit == FIELD_UTF8_UNIT)
                text_append_json(walk->text, units);
        else
                append_utf16(walk, units);
}

static void append_unsigned(Walk *walk, const Field *field, uint64_t value) {
        if (field->is_count)
                walk->count = value;
        if (field->is_hex && walk->layout->notation == NOTATION_TEXT)
                scalar_append_hex(walk->text, value);
        else
                output_append_decimal(walk->text, value);
}

static bool append_scalar(Walk *walk, const Field *field, Cursor *cursor) {
        Buffer *text = walk->text;

        // clang-format off
        switch (field->kind) {
        case FIELD_BOOL8:        buffer_append_text(text, cursor_u8(cursor) ? "true" : "false"); break;
        case FIELD_BOOL32:       buffer_append_text(text, cursor_u32(cursor) ? "true" : "false"); break;
        case FIELD_U8:           append_unsigned(walk, field, cursor_u8(cursor)); break;
        case FIELD_U16:          append_unsigned(walk, field, cursor_u16(cursor)); break;
        case FIELD_U32:          append_unsigned(walk, field, cursor_u32(cursor)); break;
        case FIELD_U64:          append_unsigned(walk, field, cursor_u64(cursor)); break;
        case FIELD_VARUINT:      append_unsigned(walk, field, cursor_uleb(cursor)); break;
        case FIELD_I8:           scalar_append_signed(text, (int8_t) cursor_u8(cursor)); break;
        case FIELD_I16:          scalar_append_signed(text, (int16_t) cursor_u16(cursor)); break;
        case FIELD_I32:          scalar_append_signed(text, (int32_t) cursor_u32(cursor)); break;
        case FIELD_I64:          scalar_append_signed(text, (int64_t) cursor_u64(cursor)); break;
        case FIELD_VARINT:       scalar_append_signed(text, scalar_read_zigzag(cursor)); break;
        case FIELD_FLOAT:        scalar_append_float(text, cursor); break;
        case FIELD_DOUBLE:       scalar_append_double(text, cursor); break;
        case FIELD_DECIMAL:      scalar_append_decimal(text, cursor); break;
        case FIELD_TIME:         scalar_append_time(text, cursor); break;
        case FIELD_GUID:         scalar_append_guid(text, cursor); break;
        case FIELD_UTF16_STRING: append_terminated_string(walk, cursor); break;
        case FIELD_UTF8_UNIT:
        case FIELD_UTF16_UNIT:   append_units(walk, field->kind, cursor, 1, false); break;
        case FIELD_TOO_DEEP:     return stop(walk, PROBLEM_DEEP);
        default:                 return stop(walk, PROBLEM_UNREADABLE);
        }
        // clang-format on
        return !cursor->failed || stop(walk, PROBLEM_SHORT);
}

/* Returns false if what it appended is no value, and must be taken back. A part of an object or of an array
 * is a value. */
static bool append_value(Walk *walk, const Field *field, Cursor *cursor);

static void append_members(Walk *walk, const Field *object, Cursor *cursor, bool may_end_early) {
        const Layout *layout = walk->layout;
        const Field *fields = layout->fields.items;

        for (const Field *member = object + 1; member < fields + object->end && goes_on(walk);
             member = fields + member->end) {
                if (may_end_early && cursor_remaining(cursor) == 0 && member->kind != FIELD_COUNTED_ARRAY)
                        return;

                size_t start = walk->text->size;
                if (member != object + 1)
                        buffer_append_u8(walk->text, layout->notation == NOTATION_JSON ? ',' : ' ');
                buffer_append(walk->text, layout->labels.data + member->label_offset, member->label_size);
                if (!append_value(walk, member, cursor))
                        walk->text->size = start;
        }
}

static bool append_array(Walk *walk, const Field *array, Cursor *cursor, uint64_t count) {
        const Field *element = array + 1;

        if (element->kind == FIELD_UTF8_UNIT || element->kind == FIELD_UTF16_UNIT) {
                append_units(walk, element->kind, cursor, count, array->kind != FIELD_ARRAY);
                return !cursor->failed || stop(walk, PROBLEM_SHORT);
        }
        if (cursor->failed)
                return stop(walk, PROBLEM_SHORT);

        buffer_append_u8(walk->text, '[');
        for (uint64_t i = 0;
             (count == ALL_ELEMENTS ? cursor_remaining(cursor) > 0 : i < count) && goes_on(walk); i++) {
                size_t start = walk->text->size;
                if (i > 0)
                        buffer_append_u8(walk->text, ',');
                if (!append_value(walk, element, cursor))
                        walk->text->size = start;
        }
        buffer_append_u8(walk->text, ']');
        return true;
}

/* The bytes that a RelLoc or a DataLoc names. */
static Cursor locate(Walk *walk, FieldKind kind, Cursor *cursor) {
        Cursor whole = cursor_make(walk->payload.data, walk->payload.size, 0);
        uint32_t word = cursor_u32(cursor);

        if (cursor->failed)
                cursor_fail(&whole);
        cursor_seek(&whole, (word & LOC_OFFSET_MASK) + (kind == FIELD_REL_LOC ? cursor_offset(cursor) : 0));
        Cursor range = cursor_split(&whole, word >> LOC_SIZE_SHIFT);
        walk->located_end = MAX(walk->located_end, cursor_offset(&whole));
        return range;
}

static bool append_value(Walk *walk, const Field *field, Cursor *cursor) {
        switch (field->kind) {
        case FIELD_OBJECT:
                buffer_append_u8(walk->text, '{');
                append_members(walk, field, cursor, false);
                buffer_append_u8(walk->text, '}');
                return true;
        case FIELD_ARRAY:
                return append_array(walk, field, cursor, cursor_u16(cursor));
        case FIELD_FIXED_ARRAY:
                return append_array(walk, field, cursor, field->length);
        case FIELD_COUNTED_ARRAY:
                return append_array(walk, field, cursor, walk->count);
        case FIELD_REL_LOC:
        case FIELD_DATA_LOC: {
                Cursor range = locate(walk, field->kind, cursor);
                return append_array(walk, field, &range, ALL_ELEMENTS);
        }
        default:
                return append_scalar(walk, field, cursor);
        }
}

static Walk begin_walk(Decoder *decoder, const Layout *layout, Bytes payload, Buffer *text) {
        size_t allowance = DECODER_BASE_TEXT_BYTES + payload.size * DECODER_TEXT_BYTES_PER_BYTE;
        return (Walk){ .decoder = decoder,
                       .layout = layout,
                       .payload = payload,
                       .text = text,
                       .max_text_size = text->size + MIN(allowance, DECODER_MAX_TEXT_BYTES) };
}

Decoded decoder_append_fields(Decoder *decoder, const Layout *layout, Bytes payload, Buffer *text) {
        Walk walk = begin_walk(decoder, layout, payload, text);
        Cursor cursor = cursor_make(payload.data, payload.size, 0);

        append_members(&walk, layout->fields.items, &cursor, layout->may_end_early);
        if (walk.problem)
                return (Decoded){ .problem = walk.problem };
        cursor_seek(&cursor, MAX(cursor_offset(&cursor), walk.located_end));
        return (Decoded){ .excess = cursor_bytes(&cursor, cursor_remaining(&cursor)) };
}

Cursor decoder_seek_field(Decoder *decoder, const Layout *layout, uint32_t index, Bytes payload) {
        buffer_clear(&decoder->skipped);
        Walk walk = begin_walk(decoder, layout, payload, &decoder->skipped);
        Cursor cursor = cursor_make(payload.data, payload.size, 0);

        for (uint32_t at = 1; at < index && goes_on(&walk);) {
                const Field *field = &layout->fields.items[at];
                bool holds_it = field->end > index;
                if (!holds_it)
                        append_value(&walk, field, &cursor);
                at = holds_it ? at + 1 : field->end;
        }
        if (walk.problem)
                cursor_fail(&cursor);
        return cursor;
}

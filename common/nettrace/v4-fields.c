#include "common/nettrace/v4-fields.h"

#include "common/nettrace/format.h"
#include "common/nettrace/utf16.h"

enum {
        TAG_OPCODE = 1,
        TAG_FIELDS = 2,
};

typedef struct Transcoder {
        Buffer *out;
        bool unusable;
} Transcoder;

static bool is_scalar(uint32_t type) {
        return type >= NETTRACE_TYPE_BOOLEAN32 && type <= NETTRACE_TYPE_UTF16_STRING;
}

static uint32_t copy_count(Transcoder *transcoder, Cursor *input) {
        uint32_t count = cursor_u32(input);
        transcoder->unusable |= count > UINT16_MAX;
        buffer_append_u16(transcoder->out, (uint16_t) count);
        return count;
}

/* A field's type is written first, from `start` on. This puts the field's size and its name before it. */
static void finish_field(Transcoder *transcoder, size_t start, Cursor *name_input) {
        _cleanup_(buffer_deinit) Buffer name = { 0 }, head = { 0 };
        Buffer *out = transcoder->out;

        utf16_read(name_input, &name);
        buffer_append_uleb(&head, name.size);
        buffer_append(&head, name.data, name.size);

        size_t type_size = out->size - start;
        uint16_t size = (uint16_t) (head.size + type_size);
        transcoder->unusable |= head.size + type_size > UINT16_MAX;
        out->failed |= name.failed || head.failed;
        if (transcoder->unusable || out->failed || !buffer_reserve(out, sizeof size + head.size))
                return;

        memmove(out->data + start + sizeof size + head.size, out->data + start, type_size);
        memcpy(out->data + start, &size, sizeof size);
        memcpy(out->data + start + sizeof size, head.data, head.size);
        out->size += sizeof size + head.size;
}

/* The first form has no sizes and no arrays, and a field's name comes after its members. It is read to its
 * end even if it is unusable, since the tags follow it. */
static void copy_plain_list(Transcoder *transcoder, Cursor *input, unsigned depth) {
        if (depth > NETTRACE_MAX_FIELD_NESTING)
                cursor_fail(input);

        for (uint32_t left = copy_count(transcoder, input); left > 0 && !input->failed; left--) {
                size_t start = transcoder->out->size;
                uint32_t type = cursor_u32(input);

                buffer_append_u8(transcoder->out, (uint8_t) type);
                if (type == NETTRACE_TYPE_OBJECT)
                        copy_plain_list(transcoder, input, depth + 1);
                else
                        transcoder->unusable |= !is_scalar(type);
                finish_field(transcoder, start, input);
        }
        transcoder->unusable |= input->failed;
}

static void copy_sized_list(Transcoder *transcoder, Cursor *input, unsigned depth) {
        for (uint32_t left = copy_count(transcoder, input); left > 0 && !transcoder->unusable; left--) {
                /* The size counts itself. One that is too small wraps around, and fails the cursor. */
                Cursor field = cursor_split(input, (uint64_t) cursor_u32(input) - sizeof(uint32_t));
                Cursor name = field;
                while (cursor_u16(&field) != 0)
                        ;

                size_t start = transcoder->out->size;
                unsigned inner_depth = depth;
                uint32_t type;
                do {
                        type = cursor_u32(&field);
                        buffer_append_u8(transcoder->out, (uint8_t) type);
                        inner_depth += !is_scalar(type);
                } while (type == NETTRACE_TYPE_ARRAY && inner_depth <= NETTRACE_MAX_FIELD_NESTING);

                if (type == NETTRACE_TYPE_OBJECT && inner_depth <= NETTRACE_MAX_FIELD_NESTING)
                        copy_sized_list(transcoder, &field, inner_depth);
                else
                        transcoder->unusable |= !is_scalar(type);
                finish_field(transcoder, start, &name);
        }
        transcoder->unusable |= input->failed;
}

uint8_t nettrace_v4_transcode_fields(Cursor rest, Buffer *fields) {
        Transcoder transcoder = { .out = fields };
        size_t start = fields->size;
        uint8_t opcode = 0;

        copy_plain_list(&transcoder, &rest, 0);
        while (cursor_remaining(&rest) > 0) {
                uint32_t size = cursor_u32(&rest);
                uint8_t tag = cursor_u8(&rest);
                Cursor data = cursor_split(&rest, size);

                if (tag == TAG_OPCODE)
                        opcode = cursor_u8(&data);
                else if (tag == TAG_FIELDS) {
                        fields->size = start;
                        transcoder.unusable = false;
                        copy_sized_list(&transcoder, &data, 0);
                }
        }

        if (transcoder.unusable || fields->size - start <= sizeof(uint16_t))
                fields->size = start;
        return opcode;
}

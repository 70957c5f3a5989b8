#include "convert/payload/layout.h"

#include "common/base/interner.h"
#include "common/base/text.h"

typedef struct Builder {
        Layout *layout;
        Interner names; /* each after the index of its object */
        Buffer name;
        unsigned pointer_bytes;
} Builder;

static void builder_deinit(Builder *builder) {
        interner_deinit(&builder->names);
        buffer_deinit(&builder->name);
}

void layout_deinit(Layout *layout) {
        ARRAY_DEINIT(&layout->fields);
        buffer_deinit(&layout->labels);
}

static uint32_t next_index(const Builder *builder) {
        return (uint32_t) builder->layout->fields.count;
}

static Field *field_at(const Builder *builder, uint32_t index) {
        return &builder->layout->fields.items[index];
}

static int add_field(Builder *builder, Field field) {
        field.end = next_index(builder) + 1;
        return ARRAY_APPEND(&builder->layout->fields, field);
}

/* A JSON reader keeps only one of two members with the same name, so a repeated name gets a number. */
static int set_label(Builder *builder, uint32_t object, uint32_t index, size_t position, Bytes name) {
        Layout *layout = builder->layout;
        Buffer *key = &builder->name;
        uint32_t id;
        int r;

        buffer_clear(key);
        buffer_append_u32(key, object);
        text_append_utf8(key, name);
        while ((r = key->failed ? -ENOMEM : interner_put(&builder->names, key->data, key->size, &id)) == 0)
                buffer_printf(key, "#%zu", position + 1);
        if (r < 0)
                return r;

        size_t start = layout->labels.size;
        Bytes unique = { key->data + sizeof object, key->size - sizeof object };
        (layout->notation == NOTATION_JSON ? text_append_json : text_append_printable)(&layout->labels,
                                                                                       unique);
        buffer_append_u8(&layout->labels, layout->notation == NOTATION_JSON ? ':' : '=');
        field_at(builder, index)->label_offset = (uint32_t) start;
        field_at(builder, index)->label_size = (uint32_t) (layout->labels.size - start);
        return buffer_status(&layout->labels);
}

static int read_type(Builder *builder, Cursor *cursor, unsigned depth);

static int read_members(Builder *builder, Cursor *cursor, uint32_t object, unsigned depth) {
        size_t count = cursor_u16(cursor);

        for (size_t position = 0; position < count && !cursor->failed; position++) {
                Cursor member = cursor_split(cursor, cursor_u16(cursor));
                Bytes name = cursor_bytes(&member, cursor_uleb(&member));
                uint32_t index = next_index(builder);

                int r = read_type(builder, &member, depth);
                if (r < 0)
                        return r;
                r = set_label(builder, object, index, position, name);
                if (r < 0)
                        return r;
        }
        return 0;
}

static bool is_array(FieldKind kind) {
        return kind == FIELD_ARRAY || kind == FIELD_FIXED_ARRAY || kind == FIELD_REL_LOC ||
               kind == FIELD_DATA_LOC;
}

static int read_type(Builder *builder, Cursor *cursor, unsigned depth) {
        uint32_t index = next_index(builder);
        uint8_t code = cursor_u8(cursor);
        FieldKind kind = code <= FIELD_BOOL8 ? (FieldKind) code : FIELD_UNREADABLE;

        if (kind != FIELD_OBJECT && !is_array(kind))
                return add_field(builder, (Field){ .kind = kind });
        if (depth >= LAYOUT_MAX_DEPTH)
                return add_field(builder, (Field){ .kind = FIELD_TOO_DEEP });

        int r = add_field(builder, (Field){ .kind = kind });
        if (r >= 0)
                r = kind == FIELD_OBJECT ? read_members(builder, cursor, index, depth + 1)
                                         : read_type(builder, cursor, depth + 1);
        if (r < 0)
                return r;

        Field *field = field_at(builder, index);
        field->end = next_index(builder);
        field->length = kind == FIELD_FIXED_ARRAY ? cursor_u16(cursor) : 0;
        if (cursor->failed)
                field->kind = FIELD_UNREADABLE;
        return 0;
}

/* EventSource.Write() wraps an event's fields in one object that has no name. */
static Cursor unwrap(Cursor list) {
        Cursor ahead = list;
        if (cursor_u16(&ahead) != 1)
                return list;
        Cursor member = cursor_split(&ahead, cursor_u16(&ahead));
        return cursor_uleb(&member) == 0 && cursor_u8(&member) == FIELD_OBJECT ? member : list;
}

int layout_init_declared(Layout *layout, Bytes field_list, Notation notation) {
        _cleanup_(builder_deinit) Builder builder = { .layout = layout };
        Cursor list = unwrap(cursor_make(field_list.data, field_list.size, 0));

        *layout = (Layout){ .notation = notation };
        int r = add_field(&builder, (Field){ .kind = FIELD_OBJECT });
        if (r < 0)
                return r;
        r = read_members(&builder, &list, 0, 0);
        if (r < 0)
                return r;
        field_at(&builder, 0)->end = next_index(&builder);
        return 0;
}

static Field field_of_word(Bytes word, unsigned pointer_bytes) {
        static const struct {
                const char *word;
                Field field;
        } words[] = {
                { "u8", { FIELD_U8 } },
                { "u16", { FIELD_U16 } },
                { "u32", { FIELD_U32 } },
                { "u64", { FIELD_U64 } },
                { "i32", { FIELD_I32 } },
                { "i64", { FIELD_I64 } },
                { "f64", { FIELD_DOUBLE } },
                { "var", { FIELD_VARUINT } },
                { "x32", { FIELD_U32, .is_hex = true } },
                { "x64", { FIELD_U64, .is_hex = true } },
                { "xvar", { FIELD_VARUINT, .is_hex = true } },
                { "n16", { FIELD_U16, .is_count = true } },
                { "n32", { FIELD_U32, .is_count = true } },
                { "guid", { FIELD_GUID } },
                { "wstr", { FIELD_UTF16_STRING } },
                { "utf8", { FIELD_ARRAY } },
        };

        if (bytes_equal_text(word, "ptr") || bytes_equal_text(word, "size"))
                return (Field){ .kind = pointer_bytes == sizeof(uint32_t) ? FIELD_U32 : FIELD_U64,
                                .is_hex = bytes_equal_text(word, "ptr") };
        FOREACH_ARRAY(known, words, ELEMENTSOF(words))
                if (bytes_equal_text(word, known->word))
                        return known->field;
        return (Field){ .kind = FIELD_UNREADABLE };
}

static Bytes take_word(const char **text) {
        Bytes word = { (const uint8_t *) *text, strcspn(*text, " ,[}") };
        *text += word.size;
        *text += strspn(*text, " ,[]");
        return word;
}

static int describe_scalar(Builder *builder, const char **text) {
        Field field = field_of_word(take_word(text), builder->pointer_bytes);
        int r = add_field(builder, field);
        return r < 0 || field.kind != FIELD_ARRAY ? r
                                                  : add_field(builder, (Field){ .kind = FIELD_UTF8_UNIT });
}

/* Braces stand only for an array's element. */
static int describe_object(Builder *builder, const char **text) {
        uint32_t object = next_index(builder);
        int r = add_field(builder, (Field){ .kind = FIELD_OBJECT });
        if (r < 0)
                return r;

        for (size_t position = 0; **text && **text != '}'; position++) {
                uint32_t index = next_index(builder);
                bool has_braces = **text == '{';

                if ((has_braces || (*text)[strcspn(*text, " [")] == '[') &&
                    add_field(builder, (Field){ .kind = FIELD_COUNTED_ARRAY }) < 0)
                        return -ENOMEM;
                *text += has_braces;
                r = has_braces ? describe_object(builder, text) : describe_scalar(builder, text);
                if (r < 0)
                        return r;
                r = set_label(builder, object, index, position, take_word(text));
                if (r < 0)
                        return r;
                field_at(builder, index)->end = next_index(builder);
        }
        *text += strspn(*text, "}[] ");
        field_at(builder, object)->end = next_index(builder);
        return 0;
}

int layout_init_described(Layout *layout, const char *description, unsigned pointer_bytes,
                          Notation notation) {
        _cleanup_(builder_deinit) Builder builder = { .layout = layout, .pointer_bytes = pointer_bytes };

        *layout = (Layout){ .notation = notation, .may_end_early = true };
        return describe_object(&builder, &description);
}

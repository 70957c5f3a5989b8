#include "daemon/capture/user-events/event-header.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/nettrace/universal.h"
#include "daemon/capture/user-events/fields.h"

/* Of structs. It bounds the recursion. */
#define MAX_DEPTH 8
#define HEX_DIGITS "0123456789abcdef"

enum {
        HEADER_LITTLE_ENDIAN = 0x02,
        HEADER_HAS_EXTENSION = 0x04
};
enum {
        EXTENSION_METADATA = 1,
        EXTENSION_ACTIVITY = 2,
        EXTENSION_HAS_NEXT = 0x8000
};

/* How long a value is. */
typedef enum Encoding {
        ENCODING_STRUCT = 1,
        ENCODING_VALUE8, /* then by size, as for the strings */
        ENCODING_VALUE128 = 6,
        ENCODING_TERMINATED8,
        ENCODING_COUNTED8 = 10,
        ENCODING_BINARY = 13,
        ENCODING_MASK = 0x1f,
        ENCODING_FIXED_ARRAY = 0x20,
        ENCODING_COUNTED_ARRAY = 0x40,
        ENCODING_HAS_STYLE = 0x80,
} Encoding;

/* What it means. The convention calls this the field's format. */
typedef enum Style {
        STYLE_DEFAULT,
        STYLE_UNSIGNED,
        STYLE_SIGNED,
        STYLE_HEX,
        STYLE_ERRNO,
        STYLE_PID,
        STYLE_TIME,
        STYLE_BOOLEAN,
        STYLE_FLOAT,
        STYLE_BYTES,
        STYLE_LATIN1,
        STYLE_UTF,
        STYLE_UTF_WITH_MARK,
        STYLE_XML,
        STYLE_JSON,
        STYLE_UUID,
        STYLE_PORT,
        STYLE_ADDRESS,
        STYLE_OLD_ADDRESS,
        STYLE_MASK = 0x7f,
        STYLE_HAS_TAG = 0x80,
} Style;

/* What is done with a value's bytes. */
typedef enum Conversion {
        CONVERT_NOTHING,
        CONVERT_TO_BYTES,
        CONVERT_STRING,
        CONVERT_LATIN1,
        CONVERT_BOOLEAN,
        CONVERT_UUID,
        CONVERT_PORT,
        CONVERT_TO_TEXT,
} Conversion;

/* A struct is followed by its members. */
struct HeaderField {
        uint8_t encoding, style, array; /* `array` is one of the two flags, or 0 */
        uint8_t unit_bytes;
        uint16_t length; /* of a fixed array */
        Conversion conversion;
        size_t end; /* the index after all that it contains */
};

void event_header_reader_deinit(EventHeaderReader *reader) {
        ARRAY_DEINIT(&reader->fields);
        buffer_deinit(&reader->name);
        buffer_deinit(&reader->field_list);
        buffer_deinit(&reader->items);
}

bool event_header_parse_name(const char *name, EventHeaderSource *ret) {
        const char *end = strrchr(name, '_');
        if (!end || end == name || end - name > NAME_MAX || end[1] != 'L')
                return false;

        const char *level = end + 2, *keyword = level + strspn(level, HEX_DIGITS);
        if (keyword == level || *keyword++ != 'K' || strspn(keyword, HEX_DIGITS) == 0)
                return false;

        *ret = (EventHeaderSource){ 0 };
        for (const char *digit; *keyword && (digit = strchr(HEX_DIGITS, *keyword)); keyword++)
                ret->keyword = ret->keyword << 4 | (uint64_t) (digit - HEX_DIGITS);

        /* It must not pass for a provider that readers believe, such as Universal.System. */
        for (size_t i = 0; name + i < end; i++)
                ret->provider[i] = (char) (isalnum((unsigned char) name[i]) ? name[i] : '_');
        return strcasecmp(ret->provider, NETTRACED_PROVIDER) != 0;
}

static bool is_value(const HeaderField *field) {
        return field->encoding >= ENCODING_VALUE8 && field->encoding <= ENCODING_VALUE128;
}

static bool is_signed(Style style) {
        return style == STYLE_SIGNED || style == STYLE_ERRNO || style == STYLE_PID || style == STYLE_TIME;
}

static NettraceType choose(HeaderField *field, Conversion conversion, NettraceType type) {
        field->conversion = conversion;
        return type;
}

/* A style that does not suit the size is ignored, as the convention asks. */
static NettraceType choose_for_value(HeaderField *field) {
        Style style = field->style;
        size_t size = field->unit_bytes;

        if ((style == STYLE_ADDRESS || style == STYLE_OLD_ADDRESS) &&
            (size == sizeof(struct in_addr) || size == sizeof(struct in6_addr)))
                return choose(field, CONVERT_TO_TEXT, NETTRACE_TYPE_UTF16_STRING);
        if (style == STYLE_UUID && size == NETTRACE_GUID_BYTES)
                return choose(field, CONVERT_UUID, NETTRACE_TYPE_GUID);
        if (style == STYLE_BYTES || size > sizeof(uint64_t))
                return choose(field, CONVERT_TO_BYTES, NETTRACE_TYPE_ARRAY);
        if (style == STYLE_FLOAT && size >= sizeof(float))
                return size == sizeof(float) ? NETTRACE_TYPE_FLOAT : NETTRACE_TYPE_DOUBLE;
        if (style == STYLE_BOOLEAN && size <= sizeof(uint32_t))
                return choose(field, CONVERT_BOOLEAN, NETTRACE_TYPE_BOOLEAN32);
        if (style == STYLE_LATIN1 && size == 1)
                return choose(field, CONVERT_LATIN1, NETTRACE_TYPE_UTF16_STRING);
        if (style == STYLE_UTF && size <= sizeof(uint32_t))
                return choose(field, CONVERT_STRING, NETTRACE_TYPE_UTF16_STRING);
        if (style == STYLE_PORT && size == sizeof(uint16_t))
                field->conversion = CONVERT_PORT;
        return field_integer_type(size, is_signed(style));
}

static NettraceType choose_for_string(HeaderField *field) {
        Style style = field->style;
        bool is_text = style >= STYLE_LATIN1 && style <= STYLE_JSON;
        bool is_known = style != STYLE_DEFAULT && style <= STYLE_OLD_ADDRESS;

        if (style == STYLE_BYTES || (field->encoding == ENCODING_BINARY && !is_known))
                return choose(field, CONVERT_TO_BYTES, NETTRACE_TYPE_ARRAY);
        if (style == STYLE_LATIN1 && field->unit_bytes == 1)
                return choose(field, CONVERT_LATIN1, NETTRACE_TYPE_UTF16_STRING);

        /* A number that may be absent, and whose size may change. NetTrace has no such type. */
        if (is_known && !is_text && field->encoding >= ENCODING_COUNTED8 && field->unit_bytes == 1)
                return choose(field, CONVERT_TO_TEXT, NETTRACE_TYPE_UTF16_STRING);
        return choose(field, CONVERT_STRING, NETTRACE_TYPE_UTF16_STRING);
}

/* Attributes may follow a name, after a semicolon. */
static Bytes read_name(Cursor *metadata) {
        const char *name = cursor_string(metadata);
        return (Bytes){ (const uint8_t *) name, strcspn(name, ";") };
}

static bool read_definition(Cursor *metadata, HeaderField *ret) {
        uint8_t encoding = cursor_u8(metadata),
                style = encoding & ENCODING_HAS_STYLE ? cursor_u8(metadata) : 0;
        HeaderField field = { .encoding = encoding & ENCODING_MASK,
                              .style = style & STYLE_MASK,
                              .array = encoding & (ENCODING_FIXED_ARRAY | ENCODING_COUNTED_ARRAY),
                              .unit_bytes = 1 };

        if (style & STYLE_HAS_TAG)
                cursor_skip(metadata, sizeof(uint16_t));
        if (field.array == ENCODING_FIXED_ARRAY)
                field.length = cursor_u16(metadata);
        if (is_value(&field))
                field.unit_bytes <<= field.encoding - ENCODING_VALUE8;
        else if (field.encoding >= ENCODING_TERMINATED8)
                field.unit_bytes <<= (field.encoding - ENCODING_TERMINATED8) % 3;
        *ret = field;

        /* No struct and no fixed array is empty, so every value uses up some of the payload. */
        return !metadata->failed && field.encoding >= ENCODING_STRUCT && field.encoding <= ENCODING_BINARY &&
               (field.encoding != ENCODING_STRUCT || field.style > 0) &&
               (field.array == 0 || field.array == ENCODING_COUNTED_ARRAY || field.length > 0);
}

static int read_field(EventHeaderReader *reader, Cursor *metadata, unsigned depth) {
        Buffer *list = &reader->field_list;
        size_t begun = field_begin(list, read_name(metadata)), index = reader->fields.count;
        HeaderField field;

        if (!read_definition(metadata, &field) || depth > MAX_DEPTH)
                return -EBADMSG;

        NettraceType type = field.encoding == ENCODING_STRUCT ? NETTRACE_TYPE_OBJECT
                            : is_value(&field)                ? choose_for_value(&field)
                                                              : choose_for_string(&field);
        if (ARRAY_APPEND(&reader->fields, field) < 0)
                return -ENOMEM;
        if (field.array)
                buffer_append_u8(list, NETTRACE_TYPE_ARRAY);
        buffer_append_u8(list, type);
        if (type == NETTRACE_TYPE_ARRAY)
                buffer_append_u8(list, field_integer_type(1, false));

        if (type == NETTRACE_TYPE_OBJECT) {
                buffer_append_u16(list, field.style);
                for (unsigned i = 0; i < field.style; i++) {
                        int r = read_field(reader, metadata, depth + 1);
                        if (r < 0)
                                return r;
                }
        }
        field_end(list, begun);
        reader->fields.items[index].end = reader->fields.count;
        return 0;
}

static Bytes read_value(const HeaderField *field, Cursor *data) {
        if (is_value(field))
                return cursor_bytes(data, field->unit_bytes);
        if (field->encoding >= ENCODING_COUNTED8)
                return cursor_bytes(data, (uint64_t) cursor_u16(data) * field->unit_bytes);

        Cursor start = *data;
        size_t size = 0;
        for (uint32_t unit = 0; cursor_copy(data, &unit, field->unit_bytes), unit != 0;)
                size += field->unit_bytes;
        return cursor_bytes(&start, size);
}

static uint64_t number_of(Bytes value) {
        uint64_t number = 0;
        memcpy(&number, value.data, MIN(value.size, sizeof number));
        return number;
}

static void append_as_text(Buffer *payload, Style style, Bytes value) {
        char text[INET6_ADDRSTRLEN] = "";
        uint64_t number = number_of(value);
        bool is_address = style == STYLE_ADDRESS || style == STYLE_OLD_ADDRESS;
        bool is_number = !is_address && style != STYLE_UUID && value.size <= sizeof number &&
                         __builtin_popcountl(value.size) == 1;
        union {
                uint64_t bits;
                float single;
                double twice;
        } real = { .bits = number };

        if (is_address && (value.size == sizeof(struct in_addr) || value.size == sizeof(struct in6_addr)))
                (void) inet_ntop(value.size == sizeof(struct in_addr) ? AF_INET : AF_INET6, value.data, text,
                                 sizeof text);
        else if (!is_number)
                FOREACH_ARRAY(byte, value.data, value.size) {
                        buffer_append_u16(payload, (uint16_t) HEX_DIGITS[*byte >> 4]);
                        buffer_append_u16(payload, (uint16_t) HEX_DIGITS[*byte & 0xf]);
                }
        else if (style == STYLE_FLOAT && value.size >= sizeof(float))
                (void) snprintf(text, sizeof text, "%.17g",
                                value.size == sizeof(float) ? real.single : real.twice);
        else if (is_signed(style)) {
                unsigned unused_bits = (unsigned) (sizeof number - value.size) * CHAR_BIT;
                (void) snprintf(text, sizeof text, "%" PRId64,
                                (int64_t) (number << unused_bits) >> unused_bits);
        } else
                (void) snprintf(text, sizeof text, "%" PRIu64,
                                style == STYLE_PORT ? ntohs((uint16_t) number) : number);
        value_append_latin1(payload, bytes_of_text(text));
}

/* A byte order mark overrules the size of the units. */
static void append_string(Buffer *payload, const HeaderField *field, Bytes value) {
        static const struct {
                const char *bytes;
                size_t size, unit_bytes;
        } marks[] = { { "\xff\xfe\0\0", 4, 4 }, { "\xff\xfe", 2, 2 }, { "\xef\xbb\xbf", 3, 1 } };
        Cursor cursor = cursor_make(value.data, value.size, 0);
        size_t unit_bytes = field->unit_bytes;

        FOREACH_ARRAY(mark, marks, ELEMENTSOF(marks))
                if (field->style >= STYLE_UTF_WITH_MARK && field->style <= STYLE_JSON &&
                    value.size >= mark->size && memcmp(value.data, mark->bytes, mark->size) == 0) {
                        cursor_skip(&cursor, mark->size);
                        unit_bytes = mark->unit_bytes;
                        break;
                }
        value_append_string(payload, cursor_bytes(&cursor, cursor_remaining(&cursor)), unit_bytes);
}

/* A UUID is big-endian throughout, and a GUID only in its second half. */
static void append_uuid(Buffer *payload, Bytes value) {
        Cursor uuid = cursor_make(value.data, value.size, 0);

        buffer_append_u32(payload, ntohl(cursor_u32(&uuid)));
        buffer_append_u16(payload, ntohs(cursor_u16(&uuid)));
        buffer_append_u16(payload, ntohs(cursor_u16(&uuid)));
        buffer_append_u64(payload, cursor_u64(&uuid));
}

static void append_value(Buffer *payload, const HeaderField *field, Bytes value) {
        // clang-format off
        switch (field->conversion) {
        case CONVERT_NOTHING:  buffer_append(payload, value.data, value.size); break;
        case CONVERT_TO_BYTES: value_append_array(payload, value, 1); break;
        case CONVERT_STRING:   append_string(payload, field, value); break;
        case CONVERT_LATIN1:   value_append_latin1(payload, value); break;
        case CONVERT_BOOLEAN:  buffer_append_u32(payload, number_of(value) != 0); break;
        case CONVERT_UUID:     append_uuid(payload, value); break;
        case CONVERT_PORT:     buffer_append_u16(payload, ntohs((uint16_t) number_of(value))); break;
        case CONVERT_TO_TEXT:  append_as_text(payload, field->style, value); break;
        }
        // clang-format on
}

static void append_fields(const EventHeaderReader *reader, size_t first, size_t end, Cursor *data,
                          Buffer *payload) {
        for (size_t index = first; index < end; index = reader->fields.items[index].end) {
                const HeaderField *field = &reader->fields.items[index];
                uint16_t count = field->array == ENCODING_COUNTED_ARRAY ? cursor_u16(data)
                                 : field->array                         ? field->length
                                                                        : 1;
                if (field->array)
                        buffer_append_u16(payload, count);
                for (; count > 0 && !data->failed; count--)
                        if (field->encoding == ENCODING_STRUCT)
                                append_fields(reader, index + 1, field->end, data, payload);
                        else
                                append_value(payload, field, read_value(field, data));
        }
}

static int translate_fields(EventHeaderReader *reader, Cursor *metadata, Cursor *activities, Cursor *data,
                            Buffer *payload) {
        static const char *const activity_names[] = { "ActivityId", "RelatedActivityId" };
        Buffer *list = &reader->field_list;
        uint16_t count = 0;

        buffer_append_u16(list, count);
        for (; cursor_remaining(metadata) > 0; count++) {
                int r = read_field(reader, metadata, 0);
                if (r < 0)
                        return r;
        }
        append_fields(reader, 0, reader->fields.count, data, payload);

        FOREACH_ARRAY(name, activity_names,
                      MIN(ELEMENTSOF(activity_names), activities->size / NETTRACE_GUID_BYTES)) {
                size_t begun = field_begin(list, bytes_of_text(*name));
                buffer_append_u8(list, NETTRACE_TYPE_GUID);
                field_end(list, begun);
                append_uuid(payload, cursor_bytes(activities, NETTRACE_GUID_BYTES));
                count++;
        }
        if (list->failed || payload->failed)
                return -ENOMEM;
        memcpy(list->data, &count, sizeof count);
        return data->failed || payload->size > NETTRACE_MAX_PAYLOAD_BYTES ? -EBADMSG : 0;
}

int event_header_translate(EventHeaderReader *reader, const EventHeaderSource *source, Bytes written,
                           Buffer *payload, NettraceEventType *ret_description) {
        Cursor data = cursor_make(written.data, written.size, 0);
        Cursor metadata = cursor_make(NULL, 0, 0), activities = metadata;
        uint8_t flags = cursor_u8(&data), version = cursor_u8(&data);
        uint16_t id = cursor_u16(&data);
        cursor_skip(&data, sizeof(uint16_t)); /* the tag */
        uint8_t opcode = cursor_u8(&data), level = cursor_u8(&data);

        for (bool has_next = flags & HEADER_HAS_EXTENSION; has_next;) {
                uint16_t size = cursor_u16(&data), kind = cursor_u16(&data);
                Cursor extension = cursor_split(&data, size);

                has_next = kind & EXTENSION_HAS_NEXT;
                if ((kind & ~EXTENSION_HAS_NEXT) == EXTENSION_METADATA)
                        metadata = extension;
                else if ((kind & ~EXTENSION_HAS_NEXT) == EXTENSION_ACTIVITY)
                        activities = extension;
        }

        reader->fields.count = 0;
        buffer_clear(&reader->name);
        buffer_clear(&reader->field_list);
        buffer_clear(&reader->items);
        text_append_utf8(&reader->name, read_name(&metadata));
        if (!(flags & HEADER_LITTLE_ENDIAN) || metadata.failed)
                return -EBADMSG;

        int r = translate_fields(reader, &metadata, &activities, &data, payload);
        if (r < 0)
                return r;

        const uint8_t items[] = { NETTRACE_METADATA_OPCODE,  opcode,  NETTRACE_METADATA_LEVEL,   level,
                                  NETTRACE_METADATA_VERSION, version, NETTRACE_METADATA_KEYWORDS };
        buffer_append(&reader->items, items, sizeof items);
        buffer_append_u64(&reader->items, source->keyword);
        if (reader->items.failed || !buffer_text(&reader->name))
                return -ENOMEM;

        *ret_description = (NettraceEventType){
                .provider = source->provider,
                .id = id,
                .name = (const char *) reader->name.data,
                .encoded_fields = { reader->field_list.data, reader->field_list.size },
                .encoded_items = { reader->items.data, reader->items.size },
        };
        return 0;
}

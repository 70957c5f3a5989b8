#include "common/base/text.h"

#include <ctype.h>
#include <unistr.h>

#define DIGITS "0123456789"
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* The length of the valid character at `position`, or 0. */
static size_t character_length(Bytes text, size_t position, uint32_t *ret_code_point) {
        ucs4_t code_point = text.data[position];
        int length =
                code_point < 0x80 ? 1 : u8_mbtoucr(&code_point, text.data + position, text.size - position);
        if (length < 0)
                return 0;
        *ret_code_point = code_point;
        return (size_t) length;
}

uint32_t text_read_character(Cursor *text) {
        uint32_t code_point = 0xfffd;
        if (cursor_remaining(text) == 0)
                return 0;

        size_t length = character_length((Bytes){ text->data, text->size }, text->position, &code_point);
        cursor_skip(text, MAX(length, (size_t) 1));
        return code_point;
}

/* Unicode's controls, format characters and line separators (Cc, Cf, Zl, Zp), and the fillers and tags that
 * are drawn as nothing. They act on a terminal, turn text round, or make two names look alike. */
static bool is_hidden(uint32_t code_point) {
        static const struct {
                uint32_t first, last;
        } ranges[] = {
                { 0x0, 0x1f },        { 0x7f, 0x9f },       { 0xad, 0xad },       { 0x34f, 0x34f },
                { 0x600, 0x605 },     { 0x61c, 0x61c },     { 0x6dd, 0x6dd },     { 0x70f, 0x70f },
                { 0x890, 0x891 },     { 0x8e2, 0x8e2 },     { 0x115f, 0x1160 },   { 0x17b4, 0x17b5 },
                { 0x180e, 0x180e },   { 0x200b, 0x200f },   { 0x2028, 0x202e },   { 0x2060, 0x206f },
                { 0x3164, 0x3164 },   { 0xfeff, 0xfeff },   { 0xffa0, 0xffa0 },   { 0xfff0, 0xfffb },
                { 0x110bd, 0x110bd }, { 0x110cd, 0x110cd }, { 0x13430, 0x1343f }, { 0x1bca0, 0x1bca3 },
                { 0x1d173, 0x1d17a }, { 0xe0000, 0xe0fff },
        };

        FOREACH_ARRAY(range, ranges, ELEMENTSOF(ranges))
                if (code_point <= range->last)
                        return code_point >= range->first;
        return false;
}

void text_append_utf8(Buffer *buffer, Bytes text) {
        for (size_t position = 0; position < text.size;) {
                uint32_t code_point = 0;
                size_t length = character_length(text, position, &code_point);
                if (code_point == 0)
                        buffer_append_text(buffer, REPLACEMENT_CHARACTER);
                else
                        buffer_append(buffer, text.data + position, length);
                position += MAX(length, (size_t) 1);
        }
}

void text_append_printable(Buffer *buffer, Bytes text) {
        for (size_t position = 0; position < text.size;) {
                uint32_t code_point = 0;
                size_t length = character_length(text, position, &code_point);
                if (is_hidden(code_point)) {
                        buffer_printf(buffer, "\\x%02x", text.data[position++]);
                        continue;
                }
                buffer_append(buffer, text.data + position, length);
                position += length;
        }
}

void text_append_folded(Buffer *buffer, Bytes text) {
        size_t start = buffer->size;

        text_append_printable(buffer, text);
        for (size_t i = start; i < buffer->size; i++)
                if (buffer->data[i] == ';')
                        buffer->data[i] = ':';
}

static void append_with_json_escapes(Buffer *buffer, Bytes text, bool in_string) {
        for (size_t position = 0; position < text.size;) {
                uint32_t code_point = 0;
                size_t length = character_length(text, position, &code_point);
                if (length == 0)
                        buffer_append_text(buffer, REPLACEMENT_CHARACTER);
                else if (!is_hidden(code_point)) {
                        if (in_string && (code_point == '"' || code_point == '\\'))
                                buffer_append_u8(buffer, '\\');
                        buffer_append(buffer, text.data + position, length);
                } else {
                        uint16_t units[2];
                        int count = u16_uctomb(units, code_point, ELEMENTSOF(units));
                        for (int i = 0; i < count; i++)
                                buffer_printf(buffer, "\\u%04x", units[i]);
                }
                position += MAX(length, (size_t) 1);
        }
}

void text_append_json(Buffer *buffer, Bytes text) {
        buffer_append_u8(buffer, '"');
        append_with_json_escapes(buffer, text, true);
        buffer_append_u8(buffer, '"');
}

void text_append_json_line(Buffer *buffer, Bytes document) {
        append_with_json_escapes(buffer, document, false);
        buffer_append_u8(buffer, '\n');
}

int parse_unsigned(const char *text, uint64_t min, uint64_t max, uint64_t *ret) {
        if (!*text || text[strspn(text, DIGITS)])
                return -EINVAL;

        errno = 0;
        uint64_t value = strtoull(text, NULL, 10);
        if (errno != 0 || value < min || value > max)
                return -ERANGE;
        *ret = value;
        return 0;
}

int parse_size(const char *text, uint64_t *ret_bytes) {
        static const char units[] = "BKMGTPE";
        const char *fraction = text + strspn(text, DIGITS), *end = fraction;
        if (*fraction == '.') {
                fraction++;
                end = fraction + strspn(fraction, DIGITS);
        }

        const char *suffix = end + strspn(end, " ");
        const char *unit = strchr(units, *suffix ? toupper((unsigned char) *suffix) : 'B');
        if (!isdigit((unsigned char) *text) || !unit || (*suffix && suffix[1]))
                return -EINVAL;

        unsigned shift = 10 * (unsigned) (unit - units);
        uint64_t whole = strtoull(text, NULL, 10), part_bytes = 0;
        if (whole > (uint64_t) INT64_MAX >> shift)
                return -ERANGE;

        /* From the last digit on, which is exact however many there are. */
        while (end-- > fraction)
                part_bytes = (part_bytes + ((uint64_t) (*end - '0') << shift)) / 10;
        *ret_bytes = (whole << shift) + part_bytes;
        return 0;
}

const char *path_basename(const char *path) {
        const char *slash = strrchr(path, '/');
        return slash ? slash + 1 : path;
}

char *text_trim(char *text) {
        static const char white_space[] = " \t\r\n";
        size_t length = strlen(text);

        while (length > 0 && strchr(white_space, text[length - 1]))
                text[--length] = 0;
        return text + strspn(text, white_space);
}

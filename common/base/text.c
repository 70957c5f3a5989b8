#include "common/base/text.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* The length of the valid character at `position`, or 0. */
static size_t character_length(Bytes text, size_t position, uint32_t *ret_code_point) {
        static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
        uint8_t first = text.data[position];
        if (first < 0x80) {
                *ret_code_point = first;
                return 1;
        }

        size_t length = first >= 0xf8 ? 0 : first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : first >= 0xc0 ? 2 : 0;
        if (length == 0 || length > text.size - position)
                return 0;

        uint32_t code_point = first & (0x7fU >> length);
        for (size_t i = 1; i < length; i++) {
                if ((text.data[position + i] & 0xc0) != 0x80)
                        return 0;
                code_point = code_point << 6 | (text.data[position + i] & 0x3f);
        }
        if (code_point < smallest[length] || code_point > 0x10ffff ||
            (code_point >= 0xd800 && code_point < 0xe000))
                return 0;
        *ret_code_point = code_point;
        return length;
}

uint32_t text_read_character(Cursor *text) {
        uint32_t code_point = 0xfffd;
        if (cursor_remaining(text) == 0)
                return 0;

        size_t length = character_length((Bytes){ text->data, text->size }, text->position, &code_point);
        cursor_skip(text, MAX(length, (size_t) 1));
        return code_point;
}

static bool is_control(uint32_t code_point) {
        return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0);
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
                if (is_control(code_point)) {
                        buffer_printf(buffer, "\\x%02x", text.data[position++]);
                        continue;
                }
                buffer_append(buffer, text.data + position, length);
                position += length;
        }
}

void text_append_json(Buffer *buffer, Bytes text) {
        buffer_append_u8(buffer, '"');
        for (size_t position = 0; position < text.size;) {
                uint32_t code_point = 0;
                size_t length = character_length(text, position, &code_point);
                if (length == 0)
                        buffer_append_text(buffer, REPLACEMENT_CHARACTER);
                else if (is_control(code_point))
                        buffer_printf(buffer, "\\u%04x", code_point);
                else {
                        if (code_point == '"' || code_point == '\\')
                                buffer_append_u8(buffer, '\\');
                        buffer_append(buffer, text.data + position, length);
                }
                position += MAX(length, (size_t) 1);
        }
        buffer_append_u8(buffer, '"');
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

#include "common/elf/perf-map.h"

#define MAX_HEX_DIGITS 16

static int peek(const Cursor *line) {
        Cursor ahead = *line;
        return cursor_u8(&ahead);
}

static int hex_digit(int character) {
        int lower = character | ('a' - 'A');
        return character >= '0' && character <= '9' ? character - '0'
               : lower >= 'a' && lower <= 'f'       ? lower - 'a' + 10
                                                    : -1;
}

/* With the blanks after it. */
static uint64_t read_hex(Cursor *line) {
        Cursor ahead = *line;
        if (bytes_equal_text(cursor_bytes(&ahead, 2), "0x"))
                *line = ahead;

        uint64_t value = 0;
        unsigned count = 0;
        for (; hex_digit(peek(line)) >= 0; count++)
                value = value << 4 | (unsigned) hex_digit(cursor_u8(line));
        if (count == 0 || count > MAX_HEX_DIGITS || (peek(line) != ' ' && peek(line) != '\t'))
                cursor_fail(line);
        while (peek(line) == ' ' || peek(line) == '\t')
                cursor_skip(line, 1);
        return value;
}

bool perf_map_parse_line(Bytes line, PerfMapEntry *ret) {
        Cursor rest = cursor_make(line.data, line.size, 0);
        uint64_t start = read_hex(&rest), size_bytes = read_hex(&rest);
        Bytes name = cursor_bytes(&rest, cursor_remaining(&rest));

        name.size -= name.size > 0 && name.data[name.size - 1] == '\r';
        if (name.size == 0 || name.data[0] == 0 || size_bytes > UINT64_MAX - start)
                return false;
        *ret = (PerfMapEntry){ .start = start, .size_bytes = size_bytes, .name = name };
        return true;
}

#include "daemon/runtimes/python/description.h"

#include <unistr.h>

#define NO_LINE 0

static void append_character(Buffer *buffer, uint32_t character) {
        /* Python keeps each byte of a path that it could not decode as one of these surrogates. */
        if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
                buffer_append_u8(buffer, (uint8_t) character);
                return;
        }

        uint8_t bytes[4];
        int size = u8_uctomb(bytes, character, sizeof bytes);
        if (size > 0)
                buffer_append(buffer, bytes, (size_t) size);
        else
                buffer_append_text(buffer, "\ufffd");
}

static bool append_text(Buffer *buffer, Bytes characters, uint64_t character_bytes) {
        Cursor text = cursor_make(characters.data, characters.size, 0);

        if (character_bytes != 1 && character_bytes != 2 && character_bytes != 4)
                return false;
        while (cursor_remaining(&text) >= character_bytes) {
                uint32_t character = 0;
                cursor_copy(&text, &character, character_bytes);
                append_character(buffer, character);
        }
        return true;
}

bool python_name(const Description *description, Buffer *function, Buffer *file) {
        return append_text(function, description->pieces[PYTHON_PIECE_NAME],
                           description->numbers[PYTHON_NUMBER_NAME_CHARACTER_BYTES]) &&
               append_text(file, description->pieces[PYTHON_PIECE_FILE],
                           description->numbers[PYTHON_NUMBER_FILE_CHARACTER_BYTES]);
}

static int64_t read_signed_byte(Cursor *table) {
        return (cursor_u8(table) ^ 0x80) - 0x80;
}

/* 3.8 and 3.9. Each pair is the bytes up to a change of line, and that change. */
static int64_t line_by_changes(Cursor *table, int64_t line, uint64_t offset) {
        for (uint64_t start = 0; cursor_remaining(table) >= 2; line += read_signed_byte(table)) {
                start += cursor_u8(table);
                if (start > 2 * offset)
                        break;
        }
        return line;
}

/* 3.10. Each pair is the bytes of a range, and how its line differs from the one before. */
static int64_t line_by_ranges(Cursor *table, int64_t line, uint64_t offset) {
        for (uint64_t end = 0; cursor_remaining(table) >= 2;) {
                end += cursor_u8(table);
                int64_t change = read_signed_byte(table);
                line += change == INT8_MIN ? 0 : change;
                if (end > 2 * offset)
                        return change == INT8_MIN ? NO_LINE : line;
        }
        return NO_LINE;
}

/* Six bits a byte, low ones first; the lowest of all is the sign. */
static int64_t read_change(Cursor *table) {
        uint64_t value = 0;
        uint8_t byte = 0x40;

        for (unsigned shift = 0; byte & 0x40 && shift < 36; shift += 6) {
                byte = cursor_u8(table);
                value |= (uint64_t) (byte & 0x3f) << shift;
        }
        return value & 1 ? -(int64_t) (value >> 1) : (int64_t) (value >> 1);
}

/* From 3.11. Only an entry's first byte has the top bit, with its form and the instructions that it covers.
 */
static int64_t line_by_locations(Cursor *table, int64_t line, uint64_t offset) {
        enum {
                FORM_ONE_LINE = 10,
                FORM_NO_COLUMNS = 13,
                FORM_LONG,
                FORM_NONE
        };

        for (uint64_t end = 0; cursor_remaining(table) > 0;) {
                unsigned first = cursor_u8(table), form = first >> 3 & 15;
                if (!(first & 0x80))
                        continue;

                if (form == FORM_NO_COLUMNS || form == FORM_LONG)
                        line += read_change(table);
                else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
                        line += form - FORM_ONE_LINE;
                end += (first & 7) + 1;
                if (end > offset)
                        return form == FORM_NONE || table->failed ? NO_LINE : line;
        }
        return NO_LINE;
}

uint32_t python_line(const Description *description, uint32_t offset) {
        Bytes bytes = description->pieces[PYTHON_PIECE_LINES];
        Cursor table = cursor_make(bytes.data, bytes.size, 0);
        uint64_t minor = description->numbers[PYTHON_NUMBER_MINOR];
        int64_t line = (int32_t) description->numbers[PYTHON_NUMBER_FIRST_LINE];

        if (offset == PYTHON_OFFSET_UNKNOWN || bytes.size != description->numbers[PYTHON_NUMBER_LINES_BYTES])
                return NO_LINE;
        if (offset != PYTHON_OFFSET_NOT_STARTED)
                line = minor <= 9    ? line_by_changes(&table, line, offset)
                       : minor == 10 ? line_by_ranges(&table, line, offset)
                                     : line_by_locations(&table, line, offset);
        return line > 0 && line <= INT32_MAX ? (uint32_t) line : NO_LINE;
}

/* Takes lines of text apart. Every result lies within the bytes that were given. */
#pragma once

#include "common/base/cursor.h"

/* Any number of this length is below 2^62, which is what weights may add up to. */
#define MAX_NUMBER_DIGITS 18

static inline bool is_blank(uint8_t byte) {
        return byte == ' ' || byte == '\t';
}

static inline bool is_digit(uint8_t byte) {
        return byte >= '0' && byte <= '9';
}

static inline Bytes scan_before(Bytes text, size_t position) {
        return (Bytes){ text.data, MIN(position, text.size) };
}

static inline Bytes scan_from(Bytes text, size_t position) {
        position = MIN(position, text.size);
        return (Bytes){ text.data + position, text.size - position };
}

/* These give the text's size if there is none. */
static inline size_t scan_find(Bytes text, const char *part) {
        const uint8_t *found = text.size > 0 ? memmem(text.data, text.size, part, strlen(part)) : NULL;
        return found ? (size_t) (found - text.data) : text.size;
}

static inline size_t scan_find_byte(Bytes text, uint8_t byte) {
        const uint8_t *found = text.size > 0 ? memchr(text.data, byte, text.size) : NULL;
        return found ? (size_t) (found - text.data) : text.size;
}

static inline size_t scan_find_last(Bytes text, uint8_t byte) {
        const uint8_t *found = text.size > 0 ? memrchr(text.data, byte, text.size) : NULL;
        return found ? (size_t) (found - text.data) : text.size;
}

static inline bool scan_contains(Bytes text, const char *part) {
        return scan_find(text, part) < text.size;
}

static inline bool scan_equals(Bytes text, Bytes other) {
        return text.size == other.size && (text.size == 0 || memcmp(text.data, other.data, text.size) == 0);
}

static inline bool scan_starts(Bytes text, const char *prefix) {
        return bytes_equal_text(scan_before(text, strlen(prefix)), prefix);
}

static inline bool scan_ends(Bytes text, const char *suffix) {
        return text.size >= strlen(suffix) &&
               bytes_equal_text(scan_from(text, text.size - strlen(suffix)), suffix);
}

static inline Bytes scan_trim_start(Bytes text) {
        size_t start = 0;
        while (start < text.size && is_blank(text.data[start]))
                start++;
        return scan_from(text, start);
}

static inline Bytes scan_trim_end(Bytes text) {
        while (text.size > 0 && (is_blank(text.data[text.size - 1]) || text.data[text.size - 1] == '\r'))
                text.size--;
        return text;
}

/* Of the first byte that is a space or below, else the text's size. It looks at eight at a time. */
static inline size_t scan_find_space_or_control(Bytes text) {
        const uint64_t ones = 0x0101010101010101;
        size_t position = 0;

        for (uint64_t bytes; text.size - position >= sizeof bytes; position += sizeof bytes) {
                memcpy(&bytes, text.data + position, sizeof bytes);
                uint64_t found = (bytes - ones * (' ' + 1)) & ~bytes & ones * 0x80;
                if (found != 0)
                        return position + (size_t) __builtin_ctzll(found) / 8;
        }
        while (position < text.size && text.data[position] > ' ')
                position++;
        return position;
}

/* These take a word off one end of the text, and leave the blanks beside it. */
static inline Bytes scan_take_word(Bytes *text) {
        Bytes rest = scan_trim_start(*text);
        size_t size = scan_find_space_or_control(rest);
        while (size < rest.size && !is_blank(rest.data[size]))
                size++;
        *text = scan_from(rest, size);
        return scan_before(rest, size);
}

static inline Bytes scan_take_last_word(Bytes *text) {
        Bytes rest = scan_trim_end(*text);
        size_t start = rest.size;
        while (start > 0 && !is_blank(rest.data[start - 1]))
                start--;
        *text = scan_before(rest, start);
        return scan_from(rest, start);
}

static inline bool scan_decimal(Bytes word, uint64_t *ret) {
        uint64_t value = 0;
        if (word.size == 0 || word.size > MAX_NUMBER_DIGITS)
                return false;
        for (size_t i = 0; i < word.size; i++) {
                if (!is_digit(word.data[i]))
                        return false;
                value = value * 10 + (word.data[i] - '0');
        }
        *ret = value;
        return true;
}

static inline bool scan_hex(Bytes word, uint64_t *ret) {
        /* Each digit's value + 1. A comparison would be mispredicted for every other digit of an address. */
        static const uint8_t digits[256] = {
                ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
                12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
        };
        uint64_t value = 0;
        if (word.size == 0 || word.size > 2 * sizeof value)
                return false;
        for (size_t i = 0; i < word.size; i++) {
                if (digits[word.data[i]] == 0)
                        return false;
                value = value << 4 | (digits[word.data[i]] - 1U);
        }
        *ret = value;
        return true;
}

/* The one way to parse untrusted little-endian bytes. A read past the end gives zero and fails the cursor for
 * good, at the offset of that read: parse a whole record, then check `failed` once. Owns nothing. */
#pragma once

#include "common/base/macro.h"

typedef struct Bytes {
        const uint8_t *data;
        size_t size;
} Bytes;

typedef struct Cursor {
        const uint8_t *data;
        size_t size;
        size_t position;
        uint64_t origin; /* where data[0] lies in its file or address space */
        bool failed;
} Cursor;

static inline Bytes bytes_of_text(const char *text) {
        return (Bytes){ (const uint8_t *) text, strlen(text) };
}

static inline bool bytes_equal_text(Bytes bytes, const char *text) {
        return bytes.size == strlen(text) && (bytes.size == 0 || memcmp(bytes.data, text, bytes.size) == 0);
}

static inline Cursor cursor_make(const void *data, size_t size, uint64_t origin) {
        return (Cursor){ .data = data ? data : (const void *) "", .size = data ? size : 0, .origin = origin };
}

static inline uint64_t cursor_offset(const Cursor *cursor) {
        return cursor->origin + cursor->position;
}

static inline size_t cursor_remaining(const Cursor *cursor) {
        return cursor->size - cursor->position;
}

/* Leaves nothing to read, so that loops over the rest end. */
static inline void cursor_fail(Cursor *cursor) {
        cursor->failed = true;
        cursor->size = cursor->position;
}

static inline Bytes cursor_bytes(Cursor *cursor, uint64_t size) {
        if (size > cursor_remaining(cursor)) {
                cursor_fail(cursor);
                size = 0;
        }
        Bytes bytes = { cursor->data + cursor->position, size };
        cursor->position += size;
        return bytes;
}

static inline void cursor_skip(Cursor *cursor, uint64_t size) {
        (void) cursor_bytes(cursor, size);
}

static inline void cursor_seek(Cursor *cursor, uint64_t position) {
        if (cursor->failed || position > cursor->size)
                cursor_fail(cursor);
        else
                cursor->position = position;
}

/* The next `size` bytes as a cursor of their own. If they are not there, both cursors fail. */
static inline Cursor cursor_split(Cursor *cursor, uint64_t size) {
        uint64_t origin = cursor_offset(cursor);
        Bytes bytes = cursor_bytes(cursor, size);
        return (Cursor){ .data = bytes.data, .size = bytes.size, .origin = origin, .failed = cursor->failed };
}

static inline void cursor_copy(Cursor *cursor, void *destination, size_t size) {
        if (size > cursor_remaining(cursor)) {
                cursor_fail(cursor);
                memset(destination, 0, size);
                return;
        }
        memcpy(destination, cursor->data + cursor->position, size);
        cursor->position += size;
}

#define DEFINE_CURSOR_READ(name, type)                     \
        static inline type name(Cursor *cursor) {          \
                type value;                                \
                cursor_copy(cursor, &value, sizeof value); \
                return value;                              \
        }
// clang-format off
DEFINE_CURSOR_READ(cursor_u8, uint8_t)
DEFINE_CURSOR_READ(cursor_u16, uint16_t)
DEFINE_CURSOR_READ(cursor_u32, uint32_t)
DEFINE_CURSOR_READ(cursor_u64, uint64_t)
// clang-format on

static inline uint64_t cursor_uleb(Cursor *cursor) {
        uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
                uint8_t byte = cursor_u8(cursor);
                value |= (uint64_t) (byte & 0x7f) << shift;
                if (!(byte & 0x80))
                        return cursor->failed ? 0 : value;
        }
        cursor_fail(cursor);
        return 0;
}

static inline int64_t cursor_sleb(Cursor *cursor) {
        uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
                uint8_t byte = cursor_u8(cursor);
                value |= (uint64_t) (byte & 0x7f) << shift;
                if (byte & 0x80)
                        continue;
                if ((byte & 0x40) && shift + 7 < 64)
                        value |= UINT64_MAX << (shift + 7);
                return cursor->failed ? 0 : (int64_t) value;
        }
        cursor_fail(cursor);
        return 0;
}

/* A string that ends in a NUL within the data; "" if there is none. */
static inline const char *cursor_string(Cursor *cursor) {
        const uint8_t *start = cursor->data + cursor->position;
        const uint8_t *end = memchr(start, 0, cursor_remaining(cursor));
        if (!end) {
                cursor_fail(cursor);
                return "";
        }
        cursor->position += (size_t) (end - start) + 1;
        return (const char *) start;
}

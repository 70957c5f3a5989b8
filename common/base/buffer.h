/* A growable run of bytes, written little-endian. A zeroed buffer is empty. Running out of memory is sticky:
 * append freely, then ask buffer_status() once. */
#pragma once

#include "common/base/macro.h"

typedef struct Buffer {
        uint8_t *data;
        size_t size;
        size_t capacity;
        bool failed;
} Buffer;

void buffer_deinit(Buffer *buffer);
bool buffer_grow(Buffer *buffer, size_t extra_bytes);

static inline int buffer_status(const Buffer *buffer) {
        return buffer->failed ? -ENOMEM : 0;
}

static inline void buffer_clear(Buffer *buffer) {
        buffer->size = 0;
        buffer->failed = false;
}

/* Returns room for that many more bytes, or NULL. The caller adds what it used to `size`. */
static inline uint8_t *buffer_reserve(Buffer *buffer, size_t extra_bytes) {
        if ((!buffer->data || extra_bytes > buffer->capacity - buffer->size) &&
            !buffer_grow(buffer, extra_bytes))
                return NULL;
        return buffer->data + buffer->size;
}

static inline void buffer_append(Buffer *buffer, const void *data, size_t size) {
        uint8_t *room = size > 0 ? buffer_reserve(buffer, size) : NULL;
        if (room) {
                memcpy(room, data, size);
                buffer->size += size;
        }
}

static inline void buffer_append_text(Buffer *buffer, const char *text) {
        buffer_append(buffer, text, strlen(text));
}

static inline void buffer_append_u8(Buffer *buffer, uint8_t value) {
        buffer_append(buffer, &value, sizeof value);
}

static inline void buffer_append_u16(Buffer *buffer, uint16_t value) {
        buffer_append(buffer, &value, sizeof value);
}

static inline void buffer_append_u32(Buffer *buffer, uint32_t value) {
        buffer_append(buffer, &value, sizeof value);
}

static inline void buffer_append_u64(Buffer *buffer, uint64_t value) {
        buffer_append(buffer, &value, sizeof value);
}

void buffer_append_uleb(Buffer *buffer, uint64_t value);
void buffer_printf(Buffer *buffer, const char *format, ...) _printf_(2, 3);

/* Drops bytes from the front. */
void buffer_consume(Buffer *buffer, size_t size);

/* The content with a NUL after it, valid until the next change; NULL if memory ran out. */
char *buffer_text(Buffer *buffer);

#include "common/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/array.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "integers are copied in the host's byte order");

#define MAX_ULEB_BYTES 10

void buffer_deinit(Buffer *buffer) {
        free(buffer->data);
        *buffer = (Buffer){ 0 };
}

bool buffer_grow(Buffer *buffer, size_t extra_bytes) {
        size_t needed;
        if (__builtin_add_overflow(buffer->size, extra_bytes, &needed) ||
            array_grow(&buffer->data, &buffer->capacity, needed, 1) < 0) {
                buffer->failed = true;
                return false;
        }
        return true;
}

void buffer_append_uleb(Buffer *buffer, uint64_t value) {
        uint8_t *room = buffer_reserve(buffer, MAX_ULEB_BYTES);
        if (!room)
                return;

        size_t size = 0;
        for (; value >= 0x80; value >>= 7)
                room[size++] = (uint8_t) (value | 0x80);
        room[size++] = (uint8_t) value;
        buffer->size += size;
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
        char *text;
        va_list arguments;

        va_start(arguments, format);
        int length = vasprintf(&text, format, arguments);
        va_end(arguments);
        if (length < 0) {
                buffer->failed = true;
                return;
        }
        buffer_append(buffer, text, (size_t) length);
        free(text);
}

void buffer_consume(Buffer *buffer, size_t size) {
        buffer->size -= size;
        if (buffer->size > 0 && size > 0)
                memmove(buffer->data, buffer->data + size, buffer->size);
}

char *buffer_text(Buffer *buffer) {
        uint8_t *room = buffer_reserve(buffer, 1);
        if (!room || buffer->failed)
                return NULL;
        *room = 0;
        return (char *) buffer->data;
}

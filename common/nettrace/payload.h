/* The parts of the payloads that we write and read: numbers, and texts behind a u16 count of their bytes. */
#pragma once

#include "common/base/text.h"
#include "common/nettrace/writer.h"

/* Repair can triple a text, and three such texts still fit one payload. */
#define MAX_TEXT_BYTES 7000

// clang-format off
#define NUMBER(name) { name, NETTRACE_TYPE_VARUINT, 0 }
#define TEXT(name) { name, NETTRACE_TYPE_ARRAY, NETTRACE_TYPE_UTF8_UNIT }
// clang-format on

static inline void payload_append_pieces(Buffer *payload, const Bytes *pieces, size_t count) {
        uint16_t size = 0;
        buffer_append_u16(payload, size);

        size_t start = payload->size, room = MAX_TEXT_BYTES;
        FOREACH_ARRAY(piece, pieces, count) {
                size_t taken = MIN(piece->size, room);
                text_append_utf8(payload, (Bytes){ piece->data, taken });
                room -= taken;
        }
        size = (uint16_t) (payload->size - start);
        if (!payload->failed)
                memcpy(payload->data + start - sizeof size, &size, sizeof size);
}

static inline void payload_append_text(Buffer *payload, Bytes text) {
        payload_append_pieces(payload, &text, 1);
}

static inline Bytes payload_read_text(Cursor *payload) {
        return cursor_bytes(payload, cursor_u16(payload));
}

static inline int payload_add_event(NettraceWriter *writer, const NettraceEventType *type,
                                    const NettraceOrigin *origin, const Buffer *payload) {
        if (payload->failed)
                return -ENOMEM;
        return nettrace_writer_add(writer, type, origin, (Bytes){ payload->data, payload->size });
}

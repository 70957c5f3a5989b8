/* How to write the fields of pprof's profile.proto. */
#pragma once

#include "common/base/buffer.h"
#include "convert/stream/pprof-proto.h"

static inline void put_number(Buffer *outer, unsigned field, uint64_t value) {
        if (value == 0)
                return;
        buffer_append_uleb(outer, field << 3 | WIRE_VARINT);
        buffer_append_uleb(outer, value);
}

/* Empties `content`. */
static inline void put_content(Buffer *outer, unsigned field, Buffer *content) {
        buffer_append_uleb(outer, field << 3 | WIRE_SIZED);
        buffer_append_uleb(outer, content->size);
        buffer_append(outer, content->data, content->size);
        outer->failed |= content->failed;
        buffer_clear(content);
}

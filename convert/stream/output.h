/* A writer's bytes on their way to a descriptor, which may be a pipe: append to `pending`, and drain often.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#define OUTPUT_BATCH_BYTES (256 * KIB)

typedef struct Output {
        int fd;
        Buffer pending;
        uint64_t written_bytes;
        uint64_t max_bytes; /* or 0; a flush that would pass it is -EMSGSIZE */
        bool measuring;     /* the bytes are counted and dropped */
} Output;

int output_flush(Output *output, Error *error);

/* Writes only once a batch is full. */
static inline int output_drain(Output *output, Error *error) {
        return output->pending.size >= OUTPUT_BATCH_BYTES ? output_flush(output, error) : 0;
}

void output_append_decimal(Buffer *buffer, uint64_t value);

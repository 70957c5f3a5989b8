/* Bytes read once from front to back, with a look ahead, so that a pipe is as good as a file. A decompressor
 * is a stream on top of another. An error's message follows the input's name. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/base/error.h"

typedef struct ByteStream ByteStream;

/* An implementation starts with this struct, and is allocated with malloc(). */
struct ByteStream {
        /* Gives at least one byte, or none at the end. */
        int (*fill)(ByteStream *stream, uint8_t *room, size_t size, Error *error, size_t *ret_size);
        void (*deinit)(ByteStream *stream);
        ByteStream *inner; /* owned, or NULL */

        Buffer window;
        size_t position; /* in the window */
        uint64_t offset; /* of that position in the stream */
        bool ended;
        bool cut_short; /* it ended where its own format does not allow it */
};

/* Takes the descriptor, also on failure, and reads at most `max_bytes` from it. */
int byte_stream_from_fd(int fd, uint64_t max_bytes, ByteStream **ret);
void byte_stream_free(ByteStream *stream);
DEFINE_CLEANUP(ByteStream *, byte_stream_free)

/* Gives at least `size` bytes, or all that is left, without moving on. They are valid until the next peek. */
int byte_stream_peek(ByteStream *stream, size_t size, Error *error, Bytes *ret);

/* Moves past bytes that were peeked at. */
static inline void byte_stream_skip(ByteStream *stream, size_t size) {
        stream->position += size;
        stream->offset += size;
}

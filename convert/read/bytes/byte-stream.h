/* Bytes read once from front to back, with a look ahead, so that a pipe is as good as a file. A decompressor
 * is a stream on top of another. An error's message follows the input's name. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/base/error.h"

/* Each stretch of a decompressor's output must come from 1 / `max_expansion` as many bytes, or more. */
#define EXPANSION_STRETCH_BYTES (64 * MIB)
/* Text that repeats one deep stack stays below these; a run of zeros gets twice as far, or more. */
#define MAX_DEFLATE_EXPANSION 500
#define MAX_ZSTD_EXPANSION 10000

typedef struct ByteStream ByteStream;

/* An implementation starts with this struct, and is allocated with malloc(). */
struct ByteStream {
        /* Gives at least one byte, or none at the end. */
        int (*fill)(ByteStream *stream, uint8_t *room, size_t size, Error *error, size_t *ret_size);
        void (*deinit)(ByteStream *stream);
        ByteStream *inner;      /* owned, or NULL */
        uint32_t max_expansion; /* 0 for no limit */
        uint64_t max_bytes;     /* past them it fails with -EFBIG and no message; 0 for no limit */

        Buffer window;
        size_t position;       /* in the window */
        uint64_t offset;       /* of that position in the stream */
        uint64_t filled_bytes; /* in all; of an archive, over all its members */
        uint64_t stretch_start, stretch_inner_offset;
        bool ended;
        bool cut_short; /* it ended where its own format does not allow it */
};

/* Takes the descriptor, also on failure, and reads at most `max_bytes` from it. */
int byte_stream_from_fd(int fd, uint64_t max_bytes, ByteStream **ret);
void byte_stream_free(ByteStream *stream);
DEFINE_CLEANUP(ByteStream *, byte_stream_free)

/* Until the window has `size` bytes past the position, or the stream has ended. */
int byte_stream_fill(ByteStream *stream, size_t size, Error *error);

/* Gives at least `size` bytes, or all that is left, without moving on. They are valid until the next peek. */
static inline int byte_stream_peek(ByteStream *stream, size_t size, Error *error, Bytes *ret) {
        const Buffer *window = &stream->window;
        int r = window->size - stream->position < size ? byte_stream_fill(stream, size, error) : 0;
        if (r < 0)
                return r;
        *ret = window->data ? (Bytes){ window->data + stream->position, window->size - stream->position }
                            : bytes_of_text("");
        return 0;
}

/* Moves past bytes that were peeked at. */
static inline void byte_stream_skip(ByteStream *stream, size_t size) {
        stream->position += size;
        stream->offset += size;
}

/* Moves past all that is left. */
int byte_stream_drain(ByteStream *stream, Error *error);

/* Moves past zeros, with which some tools pad their output. Returns 1 if anything else follows. */
int byte_stream_skip_padding(ByteStream *stream, Error *error);

/* Forgets the position and the end, for an implementation that has moved on to other content. */
void byte_stream_reset(ByteStream *stream);

/* Only a regular file, with no decompressor on top, can be read again. */
bool byte_stream_can_rewind(const ByteStream *stream);
int byte_stream_seek(ByteStream *stream, uint64_t offset, Error *error);

static inline int byte_stream_rewind(ByteStream *stream, Error *error) {
        return byte_stream_seek(stream, 0, error);
}

/* When the file below all layers was last written; INT64_MAX if it is no regular one. */
int64_t byte_stream_modified_ns(const ByteStream *stream);

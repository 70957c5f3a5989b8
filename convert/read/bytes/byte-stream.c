#include "convert/read/bytes/byte-stream.h"

#include <assert.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

#include "common/base/clock.h"

#define FILL_BYTES (128 * KIB)

typedef struct FileStream {
        ByteStream stream;
        int fd;
        uint64_t bytes_left;
} FileStream;

static int fill_from_file(ByteStream *stream, uint8_t *room, size_t size, Error *error, size_t *ret_size) {
        FileStream *file = (FileStream *) stream;

        for (;;) {
                ssize_t got = read(file->fd, room, MIN(size, file->bytes_left));
                if (got >= 0) {
                        file->bytes_left -= (size_t) got;
                        *ret_size = (size_t) got;
                        return 0;
                }
                if (errno == EAGAIN)
                        (void) poll(&(struct pollfd){ .fd = file->fd, .events = POLLIN }, 1, -1);
                else if (errno != EINTR)
                        return error_set(error, errno, "cannot be read: %m");
        }
}

static void close_file(ByteStream *stream) {
        closep(&((FileStream *) stream)->fd);
}

int byte_stream_from_fd(int fd, uint64_t max_bytes, ByteStream **ret) {
        FileStream *file = malloc(sizeof *file);
        if (!file) {
                closep(&fd);
                return -ENOMEM;
        }
        *file = (FileStream){ .stream = { .fill = fill_from_file, .deinit = close_file },
                              .fd = fd,
                              .bytes_left = max_bytes };
        *ret = &file->stream;
        return 0;
}

void byte_stream_free(ByteStream *stream) {
        while (stream) {
                ByteStream *inner = stream->inner;
                stream->deinit(stream);
                buffer_deinit(&stream->window);
                free(stream);
                stream = inner;
        }
}

static int refuse_expansion(uint32_t limit, Error *error) {
        return error_set(error, -EFBIG,
                         "expands more than %" PRIu32
                         " times, as a decompression bomb does. If you trust it, unpack it first",
                         limit);
}

static int check_expansion(ByteStream *stream, Error *error) {
        if (stream->max_bytes > 0 && stream->filled_bytes > stream->max_bytes)
                return -EFBIG;
        uint64_t stretch_bytes = stream->filled_bytes - stream->stretch_start;
        if (stream->max_expansion == 0 || stretch_bytes <= EXPANSION_STRETCH_BYTES)
                return 0;

        /* By itself, so that the ordinary data before a bomb buys it no time. */
        uint64_t packed_bytes = stream->inner->offset - stream->stretch_inner_offset;
        if (stretch_bytes / stream->max_expansion > packed_bytes)
                return refuse_expansion(stream->max_expansion, error);
        stream->stretch_start = stream->filled_bytes;
        stream->stretch_inner_offset = stream->inner->offset;

        /* Against the file itself too, so that layers cannot multiply their limits. */
        const ByteStream *file = stream;
        uint32_t limit = stream->max_expansion;
        for (; file->inner; file = file->inner)
                limit = MAX(limit, file->max_expansion);
        return stream->filled_bytes / limit > file->offset ? refuse_expansion(limit, error) : 0;
}

int byte_stream_fill(ByteStream *stream, size_t size, Error *error) {
        Buffer *window = &stream->window;

        while (window->size - stream->position < size && !stream->ended) {
                if (stream->position > 0)
                        buffer_consume(window, TAKE_GENERIC(stream->position, 0));
                uint8_t *room = buffer_reserve(window, FILL_BYTES);
                if (!room)
                        return -ENOMEM;

                size_t got;
                int r = stream->fill(stream, room, FILL_BYTES, error, &got);
                if (r < 0)
                        return r;
                assert(got <= FILL_BYTES);
                window->size += got;
                stream->ended = got == 0;
                stream->filled_bytes += got;
                r = check_expansion(stream, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

int byte_stream_drain(ByteStream *stream, Error *error) {
        for (;;) {
                Bytes bytes;
                int r = byte_stream_peek(stream, 1, error, &bytes);
                if (r < 0 || bytes.size == 0)
                        return r;
                byte_stream_skip(stream, bytes.size);
        }
}

int byte_stream_skip_padding(ByteStream *stream, Error *error) {
        for (;;) {
                Bytes bytes;
                int r = byte_stream_peek(stream, 1, error, &bytes);
                if (r < 0 || bytes.size == 0)
                        return r;

                size_t zeros = 0;
                while (zeros < bytes.size && bytes.data[zeros] == 0)
                        zeros++;
                byte_stream_skip(stream, zeros);
                if (zeros < bytes.size)
                        return 1;
        }
}

void byte_stream_reset(ByteStream *stream) {
        buffer_clear(&stream->window);
        stream->position = stream->offset = 0;
        stream->ended = stream->cut_short = false;
}

bool byte_stream_can_rewind(const ByteStream *stream) {
        struct stat status;
        return stream->fill == fill_from_file && fstat(((const FileStream *) stream)->fd, &status) == 0 &&
               S_ISREG(status.st_mode);
}

int byte_stream_seek(ByteStream *stream, uint64_t offset, Error *error) {
        assert(stream->fill == fill_from_file);
        FileStream *file = (FileStream *) stream;

        /* Standard input need not have started at the file's first byte. */
        if (lseek(file->fd, (off_t) (offset - stream->filled_bytes), SEEK_CUR) < 0)
                return error_set(error, errno, "cannot be read: %m");
        file->bytes_left += stream->filled_bytes;
        file->bytes_left -= MIN(offset, file->bytes_left);
        byte_stream_reset(stream);
        stream->filled_bytes = stream->offset = offset;
        return 0;
}

int64_t byte_stream_modified_ns(const ByteStream *stream) {
        struct stat status;

        while (stream->inner)
                stream = stream->inner;
        if (!byte_stream_can_rewind(stream) || fstat(((const FileStream *) stream)->fd, &status) < 0)
                return INT64_MAX;
        return timespec_to_ns(status.st_mtim);
}

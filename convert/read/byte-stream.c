#include "convert/read/byte-stream.h"

#include <poll.h>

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
        *file = (FileStream){ { .fill = fill_from_file, .deinit = close_file }, fd, max_bytes };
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

int byte_stream_peek(ByteStream *stream, size_t size, Error *error, Bytes *ret) {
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
                window->size += got;
                stream->ended = got == 0;
        }
        *ret = window->data ? (Bytes){ window->data + stream->position, window->size - stream->position }
                            : bytes_of_text("");
        return 0;
}

#include "convert/write/base/gzip-output.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

int gzip_output_init(GzipOutput *gzip, Output *output) {
        *gzip = (GzipOutput){ .output = output };
        int status = deflateInit2(&gzip->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                                  MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
        return status == Z_OK ? 0 : -ENOMEM;
}

void gzip_output_deinit(GzipOutput *gzip) {
        (void) deflateEnd(&gzip->stream);
        buffer_deinit(&gzip->plain);
}

static int compress_plain(GzipOutput *gzip, int flush, Error *error) {
        Buffer *out = &gzip->output->pending;
        z_stream *stream = &gzip->stream;

        if (gzip->plain.failed || gzip->plain.size > UINT32_MAX)
                return -ENOMEM;
        stream->next_in = gzip->plain.data;
        stream->avail_in = (uInt) gzip->plain.size;
        do {
                stream->next_out = buffer_reserve(out, OUTPUT_BATCH_BYTES);
                stream->avail_out = OUTPUT_BATCH_BYTES;
                if (!stream->next_out || deflate(stream, flush) == Z_STREAM_ERROR)
                        return -ENOMEM;
                out->size += OUTPUT_BATCH_BYTES - stream->avail_out;
        } while (stream->avail_out == 0);
        buffer_clear(&gzip->plain);
        return output_drain(gzip->output, error);
}

int gzip_output_drain(GzipOutput *gzip, Error *error) {
        return gzip->plain.size >= OUTPUT_BATCH_BYTES ? compress_plain(gzip, Z_NO_FLUSH, error) : 0;
}

int gzip_output_finish(GzipOutput *gzip, Error *error) {
        return compress_plain(gzip, Z_FINISH, error);
}

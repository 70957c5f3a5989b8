/* gzip, in any number of members. */
#define ZLIB_CONST
#include <inttypes.h>
#include <zlib.h>

#include "convert/read/bytes/reader.h"

#define GZIP_MAGIC 0x8b1f
#define WITH_GZIP_HEADER 16

typedef struct GzipStream {
        ByteStream stream;
        z_stream inflater;
        bool inside_member;
} GzipStream;

static int fill(ByteStream *stream, uint8_t *room, size_t size, Error *error, size_t *ret_size) {
        GzipStream *gzip = (GzipStream *) stream;
        z_stream *inflater = &gzip->inflater;
        Bytes packed;

        inflater->next_out = room;
        inflater->avail_out = (uInt) size;
        do {
                int r = gzip->inside_member ? 0 : byte_stream_skip_padding(stream->inner, error);
                if (r < 0)
                        return r;
                r = byte_stream_peek(stream->inner, 1, error, &packed);
                if (r < 0)
                        return r;
                if (packed.size == 0 && !gzip->inside_member)
                        break;

                inflater->next_in = packed.data;
                inflater->avail_in = (uInt) packed.size;
                r = inflate(inflater, Z_NO_FLUSH);
                byte_stream_skip(stream->inner, packed.size - inflater->avail_in);
                if (r == Z_MEM_ERROR)
                        return -ENOMEM;
                if (r != Z_OK && r != Z_STREAM_END && r != Z_BUF_ERROR)
                        return error_set(error, -EBADMSG,
                                         "is damaged at or before byte %" PRIu64 ": gzip says \"%s\"",
                                         stream->inner->offset, inflater->msg ? inflater->msg : zError(r));
                gzip->inside_member = r != Z_STREAM_END;
                if (r == Z_STREAM_END)
                        (void) inflateReset(inflater);
        } while (inflater->avail_out == size && packed.size > 0);

        *ret_size = size - inflater->avail_out;
        stream->cut_short = *ret_size == 0 && gzip->inside_member;
        return 0;
}

static void deinit(ByteStream *stream) {
        (void) inflateEnd(&((GzipStream *) stream)->inflater);
}

static bool recognises(Bytes head) {
        Cursor cursor = cursor_make(head.data, head.size, 0);
        return cursor_u16(&cursor) == GZIP_MAGIC;
}

static int open_gzip(ByteStream **ret) {
        _cleanup_free_ GzipStream *gzip = calloc(1, sizeof *gzip);
        if (!gzip || inflateInit2(&gzip->inflater, MAX_WBITS + WITH_GZIP_HEADER) != Z_OK)
                return -ENOMEM;

        gzip->stream = (ByteStream){ .fill = fill, .deinit = deinit, .max_expansion = MAX_DEFLATE_EXPANSION };
        *ret = &TAKE_PTR(gzip)->stream;
        return 0;
}

const Compression gzip_compression = { .recognises = recognises, .open = open_gzip };

/* zstd, in any number of frames. */
#include <inttypes.h>
#include <zstd.h>

#include "convert/read/reader.h"

typedef struct ZstdStream {
        ByteStream stream;
        ZSTD_DCtx *context;
        bool inside_frame;
} ZstdStream;

static int fill(ByteStream *stream, uint8_t *room, size_t size, Error *error, size_t *ret_size) {
        ZstdStream *zstd = (ZstdStream *) stream;
        ZSTD_outBuffer out = { .size = size };
        Bytes packed;

        out.dst = room;
        do {
                int r = byte_stream_peek(stream->inner, 1, error, &packed);
                if (r < 0)
                        return r;
                if (packed.size == 0 && !zstd->inside_frame)
                        break;

                ZSTD_inBuffer in = { packed.data, packed.size, 0 };
                size_t result = ZSTD_decompressStream(zstd->context, &out, &in);
                if (ZSTD_isError(result))
                        return error_set(error, -EBADMSG,
                                         "is damaged at or after byte %" PRIu64 ": zstd says \"%s\"",
                                         stream->inner->offset, ZSTD_getErrorName(result));
                byte_stream_skip(stream->inner, in.pos);
                zstd->inside_frame = result != 0;
        } while (out.pos == 0 && packed.size > 0);

        stream->cut_short = out.pos == 0 && zstd->inside_frame;
        *ret_size = out.pos;
        return 0;
}

static void deinit(ByteStream *stream) {
        ZSTD_freeDCtx(((ZstdStream *) stream)->context);
}

static bool recognises(Bytes head) {
        Cursor cursor = cursor_make(head.data, head.size, 0);
        uint32_t magic = cursor_u32(&cursor);
        return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static int open_zstd(ByteStream **ret) {
        _cleanup_free_ ZstdStream *zstd = malloc(sizeof *zstd);
        if (!zstd)
                return -ENOMEM;

        *zstd = (ZstdStream){
                .stream = { .fill = fill, .deinit = deinit, .max_expansion = MAX_ZSTD_EXPANSION },
                .context = ZSTD_createDCtx()
        };
        if (!zstd->context)
                return -ENOMEM;
        *ret = &TAKE_PTR(zstd)->stream;
        return 0;
}

const Compression zstd_compression = { recognises, open_zstd };

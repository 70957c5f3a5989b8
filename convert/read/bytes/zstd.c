/* zstd, in any number of frames. */
#include <inttypes.h>

#include "common/base/zstd-feed.h"
#include "convert/read/bytes/reader.h"

typedef struct ZstdStream {
        ByteStream stream;
        ZSTD_DCtx *context;
        size_t feed_bytes;
        size_t result; /* of the last call: 0 between frames; an error stays */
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
                if (packed.size == 0 && zstd->result == 0)
                        break;

                ZSTD_inBuffer in = { .src = packed.data,
                                     .size = MIN(packed.size, zstd->feed_bytes),
                                     .pos = 0 };
                if (!ZSTD_isError(zstd->result))
                        zstd->result = ZSTD_decompressStream(zstd->context, &out, &in);
                if (ZSTD_isError(zstd->result))
                        return error_set(error, -EBADMSG,
                                         "is damaged at or after byte %" PRIu64 ": zstd says \"%s\"",
                                         stream->inner->offset, ZSTD_getErrorName(zstd->result));
                byte_stream_skip(stream->inner, in.pos);
                zstd->feed_bytes = zstd_next_feed_bytes(zstd->result, &out);
        } while (out.pos == 0 && packed.size > 0);

        stream->cut_short = out.pos == 0 && zstd->result != 0;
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
                .context = ZSTD_createDCtx(),
                .feed_bytes = 1,
        };
        if (!zstd->context)
                return -ENOMEM;
        *ret = &TAKE_PTR(zstd)->stream;
        return 0;
}

const Compression zstd_compression = { .recognises = recognises, .open = open_zstd };

#include "daemon/store/recovery.h"

#include <fcntl.h>
#include <stdio.h>
#include <zstd_errors.h>

#include "common/base/io.h"
#include "common/base/zstd-contexts.h"
#include "common/base/zstd-feed.h"
#include "common/nettrace/format.h"

/* Twice the size at which a chunk closes. */
#define MAX_STREAM_BYTES (128 * MIB)
#define TEMPORARY_NAME "recovering"
#define SYSTEM_TIME_BYTES 16

/* Gives what can be read up to the end or to the first damage. */
static int decompress(int dir_fd, const char *name, Buffer *stream) {
        _cleanup_(buffer_deinit) Buffer compressed = { 0 };
        _cleanup_close_ int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
        int r = fd < 0 ? negative_errno() : read_all(fd, MAX_STREAM_BYTES, &compressed);
        if (r < 0)
                return r;

        _cleanup_(ZSTD_freeDCtxp) ZSTD_DCtx *context = ZSTD_createDCtx();
        ZSTD_inBuffer input = { .src = compressed.data };
        for (size_t wanted = 1, feed = 1;
             wanted > 0 && !ZSTD_isError(wanted) && (input.pos < compressed.size || feed == 0);) {
                ZSTD_outBuffer output = { .dst = buffer_reserve(stream, ZSTD_DStreamOutSize()),
                                          .size = ZSTD_DStreamOutSize(),
                                          .pos = 0 };
                if (!context || !output.dst)
                        return -ENOMEM;
                if (stream->size > MAX_STREAM_BYTES)
                        return -EFBIG;

                input.size = MIN(input.pos + feed, compressed.size);
                wanted = ZSTD_decompressStream(context, &output, &input);
                if (ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation) /* which is no damage */
                        return -ENOMEM;
                stream->size += output.pos;
                feed = zstd_next_feed_bytes(wanted, &output);
        }
        return 0;
}

/* The length of the whole blocks before the end mark; 0 without a Trace block. A sequence point just before
 * that mark tells readers that the daemon closed the chunk, so a last one is kept only if that is so. */
static size_t measure(const Buffer *stream, int64_t *ret_duration_ns) {
        Cursor cursor = cursor_make(stream->data, stream->size, 0);
        uint64_t sync_ns = 0, end_ns = 0;
        size_t whole_bytes = 0, unfinished_bytes = 0;

        cursor_skip(&cursor, NETTRACE_STREAM_HEADER_BYTES);
        for (;;) {
                uint32_t header = cursor_u32(&cursor), kind = header >> NETTRACE_BLOCK_KIND_SHIFT;
                Cursor block = cursor_split(&cursor, header & NETTRACE_BLOCK_MAX_BYTES);
                if (!cursor.failed && kind == NETTRACE_BLOCK_END)
                        break;
                if (cursor.failed || (kind == NETTRACE_BLOCK_TRACE) != (whole_bytes == 0)) {
                        whole_bytes = unfinished_bytes;
                        break;
                }

                if (kind == NETTRACE_BLOCK_TRACE) {
                        cursor_skip(&block, SYSTEM_TIME_BYTES);
                        sync_ns = end_ns = cursor_u64(&block);
                } else if (kind == NETTRACE_BLOCK_EVENT) {
                        cursor_skip(&block, NETTRACE_EVENT_BLOCK_HEADER_BYTES - sizeof(uint64_t));
                        end_ns = cursor_u64(&block) + 1;
                } else if (kind == NETTRACE_BLOCK_SEQUENCE_POINT) {
                        uint64_t time_ns = cursor_u64(&block);
                        end_ns = MAX(end_ns, time_ns);
                }
                whole_bytes = cursor.position;
                if (kind != NETTRACE_BLOCK_SEQUENCE_POINT)
                        unfinished_bytes = whole_bytes;
        }
        *ret_duration_ns = end_ns - sync_ns < INT64_MAX / 4 ? (int64_t) (end_ns - sync_ns) : 0;
        return whole_bytes;
}

static int write_temporary(int dir_fd, Compressor *compressor, const Buffer *stream, uint64_t *size_bytes) {
        _cleanup_close_ int fd =
                openat(dir_fd, TEMPORARY_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (fd < 0)
                return negative_errno();

        _cleanup_(buffer_deinit) Buffer packed = { 0 };
        compressor_reset(compressor, EFFORT_THOROUGH);
        int r = compressor_pack(compressor, (Bytes){ stream->data, stream->size }, true, &packed)
                        ?: write_all(fd, packed.data, packed.size);
        *size_bytes = packed.size;
        if (r >= 0 && fsync(fd) < 0)
                r = negative_errno();
        if (r < 0)
                (void) unlinkat(dir_fd, TEMPORARY_NAME, 0);
        return r;
}

int recover_chunk(int dir_fd, Compressor *compressor, StoreChunk *chunk) {
        _cleanup_(buffer_deinit) Buffer stream = { 0 };
        ShortText open_name = store_chunk_name(chunk);
        int r = decompress(dir_fd, open_name.text, &stream);
        if (r < 0)
                return r;

        int64_t duration_ns;
        stream.size = measure(&stream, &duration_ns);
        if (stream.size == 0 && chunk->size_bytes > KIB) /* more than a header: leave it for a person */
                return -EBADMSG;
        if (stream.size == 0)
                return unlinkat(dir_fd, open_name.text, 0) < 0 ? negative_errno() : 0;

        StoreChunk closed = { .start_ns = chunk->start_ns,
                              .end_ns = chunk->start_ns +
                                        (duration_ns + NS_PER_MS - 1) / NS_PER_MS * NS_PER_MS };
        chunk->end_ns = closed.end_ns; /* so that exports find it even if the disk has no room to close it */
        buffer_append_u32(&stream, NETTRACE_BLOCK_END);
        r = buffer_status(&stream);
        if (r < 0)
                return r;
        r = write_temporary(dir_fd, compressor, &stream, &closed.size_bytes);
        if (r < 0)
                return r;

        /* In two steps, so that the store never holds the samples twice, nor not at all. */
        if (renameat(dir_fd, TEMPORARY_NAME, dir_fd, open_name.text) < 0)
                return negative_errno();
        chunk->size_bytes = closed.size_bytes;
        if (renameat(dir_fd, open_name.text, dir_fd, store_chunk_name(&closed).text) < 0)
                return negative_errno();
        *chunk = closed;
        return 1;
}

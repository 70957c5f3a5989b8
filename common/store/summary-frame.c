#include "common/store/summary-frame.h"

#include <sys/stat.h>

#include "common/base/zstd-contexts.h"

#define MAGIC (ZSTD_MAGIC_SKIPPABLE_START + 7)
#define HEADER_BYTES 8
/* The frame's size again, so that it can be found from the end. */
#define FOOTER_BYTES 4

int summary_frame_append(Buffer *frame, Bytes stream) {
        _cleanup_(ZSTD_freeCCtxp) ZSTD_CCtx *context = ZSTD_createCCtx();
        size_t room = ZSTD_compressBound(stream.size);
        _cleanup_free_ void *packed = malloc(room);
        if (!context || !packed)
                return -ENOMEM;

        (void) ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, true);
        size_t size = ZSTD_compress2(context, packed, room, stream.data, stream.size);
        if (ZSTD_isError(size))
                return -ENOMEM;

        buffer_append_u32(frame, MAGIC);
        buffer_append_u32(frame, (uint32_t) (size + FOOTER_BYTES));
        buffer_append(frame, packed, size);
        buffer_append_u32(frame, (uint32_t) (size + FOOTER_BYTES));
        return buffer_status(frame);
}

bool summary_frame_seek(int chunk_fd, uint64_t *ret_size_bytes) {
        uint32_t size, header[2];
        struct stat status;

        if (fstat(chunk_fd, &status) < 0 ||
            pread(chunk_fd, &size, sizeof size, status.st_size - FOOTER_BYTES) != sizeof size ||
            size <= FOOTER_BYTES ||
            pread(chunk_fd, header, sizeof header, status.st_size - size - HEADER_BYTES) != sizeof header ||
            header[0] != MAGIC || header[1] != size)
                return false;
        *ret_size_bytes = size - FOOTER_BYTES;
        return lseek(chunk_fd, status.st_size - size, SEEK_SET) >= 0;
}

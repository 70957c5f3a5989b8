#include "common/store/summary-frame.h"

#include <sys/stat.h>

#include "common/base/zstd-contexts.h"

/* The bits of a frame's kind are added to it. */
#define FIRST_MAGIC (ZSTD_MAGIC_SKIPPABLE_START + 7U)
#define KIND_THREAD_NAMES 1U
#define KIND_HOUR 2U
#define HEADER_BYTES 8U
#define SINCE_BYTES 8U
/* The frame's size again, so that it can be found from the end. */
#define FOOTER_BYTES 4U

int summary_frame_append(Buffer *frames, SummaryFacts facts, Bytes stream) {
        _cleanup_(ZSTD_freeCCtxp) ZSTD_CCtx *context = ZSTD_createCCtx();
        size_t room = ZSTD_compressBound(stream.size);
        _cleanup_free_ void *packed = malloc(room);
        if (!context || !packed)
                return -ENOMEM;

        (void) ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, true);
        size_t size = ZSTD_compress2(context, packed, room, stream.data, stream.size);
        if (ZSTD_isError(size))
                return -ENOMEM;

        uint32_t content_bytes = (uint32_t) ((facts.is_of_hour ? SINCE_BYTES : 0) + size + FOOTER_BYTES);
        buffer_append_u32(frames, FIRST_MAGIC + facts.has_thread_names * KIND_THREAD_NAMES +
                                          facts.is_of_hour * KIND_HOUR);
        buffer_append_u32(frames, content_bytes);
        if (facts.is_of_hour)
                buffer_append_u64(frames, (uint64_t) facts.since_ns);
        buffer_append(frames, packed, size);
        buffer_append_u32(frames, content_bytes);
        return buffer_status(frames);
}

static bool read_before(int fd, uint64_t end, void *data, size_t size) {
        return end >= size && pread(fd, data, size, (off_t) (end - size)) == (ssize_t) size;
}

static bool find_ending_at(int fd, uint64_t end, bool of_hour, SummaryFrame *ret) {
        uint32_t size, header[2], since_bytes = of_hour * SINCE_BYTES;
        int64_t since_ns = 0;

        if (!read_before(fd, end, &size, sizeof size) || size <= since_bytes + FOOTER_BYTES || size > end ||
            !read_before(fd, end - size, header, sizeof header) || header[1] != size)
                return false;

        uint32_t kind = header[0] - FIRST_MAGIC;
        uint64_t offset = end - size + since_bytes;
        if ((kind & ~KIND_THREAD_NAMES) != of_hour * KIND_HOUR ||
            (of_hour && !read_before(fd, offset, &since_ns, sizeof since_ns)))
                return false;
        *ret = (SummaryFrame){ .facts = { .is_of_hour = of_hour,
                                          .has_thread_names = kind & KIND_THREAD_NAMES,
                                          .since_ns = since_ns },
                               .offset = offset,
                               .size_bytes = size - since_bytes - FOOTER_BYTES };
        return true;
}

bool summary_frame_find(int chunk_fd, bool of_hour, SummaryFrame *ret) {
        struct stat status;
        SummaryFrame own;

        if (fstat(chunk_fd, &status) < 0 || !find_ending_at(chunk_fd, (uint64_t) status.st_size, false, &own))
                return false;
        if (of_hour)
                return find_ending_at(chunk_fd, own.offset - HEADER_BYTES, true, ret);
        *ret = own;
        return true;
}

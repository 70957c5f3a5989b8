#include "convert/read/bytes/spool.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "common/base/io.h"
#include "common/base/paths.h"
#include "common/base/zstd-contexts.h"
#include "convert/read/bytes/reader.h"

#define FASTEST_LEVEL 1

static int cannot_write(int code, Error *error) {
        return error_set(error, code,
                         "needs a temporary file in %s, which cannot be written: %m. Set TMPDIR, or name the "
                         "input as a file of its own",
                         temporary_folder());
}

static int compress_into(int fd, ByteStream *source, uint64_t max_bytes, Error *error) {
        _cleanup_(ZSTD_freeCCtxp) ZSTD_CCtx *context = ZSTD_createCCtx();
        _cleanup_free_ void *room = malloc(ZSTD_CStreamOutSize());
        if (!context || !room)
                return -ENOMEM;
        (void) ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, FASTEST_LEVEL);

        for (;;) {
                Bytes bytes;
                int r = byte_stream_peek(source, 1, error, &bytes);
                if (r < 0)
                        return r;
                bytes.size = MIN(bytes.size, max_bytes);

                /* A frame that is left open tells its reader that it is cut short. */
                ZSTD_EndDirective last = source->cut_short && max_bytes > 0 ? ZSTD_e_flush : ZSTD_e_end;
                ZSTD_inBuffer in = { .src = bytes.data, .size = bytes.size, .pos = 0 };
                ZSTD_outBuffer out = { .dst = room, .size = ZSTD_CStreamOutSize(), .pos = 0 };
                size_t left =
                        ZSTD_compressStream2(context, &out, &in, bytes.size > 0 ? ZSTD_e_continue : last);
                if (ZSTD_isError(left))
                        return -ENOMEM;
                byte_stream_skip(source, in.pos);
                max_bytes -= in.pos;
                r = write_all(fd, room, out.pos);
                if (r < 0)
                        return cannot_write(r, error);
                if (bytes.size == 0 && left == 0)
                        return 0;
        }
}

int spool(ByteStream *source, uint64_t max_bytes, bool in_memory, Error *error, ByteStream **ret_copy) {
        _cleanup_close_ int fd =
                in_memory ? memfd_create("spool", MFD_CLOEXEC)
                          : open(temporary_folder(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
        if (fd < 0)
                return cannot_write(errno, error);

        int r = compress_into(fd, source, max_bytes, error);
        if (r < 0)
                return r;
        if (lseek(fd, 0, SEEK_SET) < 0)
                return cannot_write(errno, error);

        _cleanup_(byte_stream_freep) ByteStream *file = NULL;
        ByteStream *copy;
        r = byte_stream_from_fd(TAKE_FD(fd), UINT64_MAX, &file);
        if (r < 0)
                return r;
        r = zstd_compression.open(&copy);
        if (r < 0)
                return r;
        copy->inner = TAKE_PTR(file);
        copy->max_expansion = 0; /* the source has kept to its own */
        *ret_copy = copy;
        return 0;
}

#include "common/elf/debug-data.h"

#include <lzma.h>
#include <sys/mman.h>

#include "common/base/io.h"
#include "common/base/quota.h"

/* Symbol tables pack to a tenth or so; the slack is for the padding in a small one. */
#define MAX_EXPANSION 64
#define SLACK_BYTES (4 * MIB)
#define MAX_UNPACKED_BYTES (64 * MIB)
/* Enough for `xz -9`. Only as much of it is touched as is unpacked. */
#define MAX_DECODER_BYTES (66 * MIB)

static int unpack(Bytes packed, int fd) {
        _cleanup_(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
        if (lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0) != LZMA_OK)
                return -ENOMEM;

        uint64_t limit = MIN(SLACK_BYTES + MAX_EXPANSION * packed.size, MAX_UNPACKED_BYTES);
        stream.next_in = packed.data;
        stream.avail_in = packed.size;
        for (;;) {
                uint8_t block[32 * KIB];
                stream.next_out = block;
                stream.avail_out = sizeof block;

                lzma_ret result = lzma_code(&stream, LZMA_FINISH);
                if (result != LZMA_OK && result != LZMA_STREAM_END)
                        return -EBADMSG;
                if (stream.total_out > limit)
                        return -EFBIG;
                if (!quota_take(2 * sizeof block)) /* in the file, and in the decoder's window */
                        return -ENOMEM;

                int r = write_all(fd, block, sizeof block - stream.avail_out);
                if (r < 0 || result == LZMA_STREAM_END)
                        return r;
        }
}

int debug_data_open(Bytes packed, ElfFile **ret) {
        _cleanup_close_ int fd = memfd_create("debug-data", MFD_CLOEXEC);
        if (fd < 0)
                return negative_errno();

        int r = unpack(packed, fd);
        return r < 0 ? r : elf_file_open(fd, ret);
}

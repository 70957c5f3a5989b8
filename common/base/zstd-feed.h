/* A call of ZSTD_decompressStream() that meets damage gives up all of its output. Fed like this, a call that
 * has output to give reads nothing of the next block. */
#pragma once

#include <zstd.h>

#include "common/base/macro.h"

#define ZSTD_BLOCK_HEADER_BYTES 3

/* The most input for the next call, from what the last one returned and wrote. Before the first, it is 1. */
static inline size_t zstd_next_feed_bytes(size_t hint, const ZSTD_outBuffer *out) {
        if (hint > 0 && out->pos == out->size)
                return 0;
        return hint > ZSTD_BLOCK_HEADER_BYTES ? hint - ZSTD_BLOCK_HEADER_BYTES : MAX(hint, 1);
}

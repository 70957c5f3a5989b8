/* The store's layout: one folder of chunks, whose names say which times they hold (docs/store-format.md). */
#pragma once

#include "common/base/array.h"
#include "common/base/time-format.h"

#define DEFAULT_STORE_PATH "/var/lib/nettraced"
#define STORE_FORMAT_VERSION 2
#define STORE_CHUNK_SUFFIX ".nettrace.zst"
#define STORE_OPEN_SUFFIX ".nettrace.zst.open"
/* Hidden, so that it is not taken for a trace when the folder is converted. */
#define PINS_FILE_NAME ".pins.json"

/* Losses with these reasons count gaps in programs' events, of which nobody knows how many they held. */
#define RUNTIME_DROPPED_LOSS "runtime-dropped"
#define STREAM_CUT_LOSS "stream-cut"
#define NOT_ENABLED_LOSS "not-enabled"
/* These count processes in the scope of --allocations that have no probes, and boosts that the guard ended.
 */
#define UNPROBED_LOSS "unprobed"
#define PROBE_GUARD_LOSS "probe-guard"
/* This one has no counts: samples in its time lack lines and inlined functions that their files have. */
#define SOURCE_LINES_LOSS "source-lines"

typedef struct StoreChunk {
        /* Wall times in whole milliseconds. Every event lies in [start_ns, end_ns). The name of an open chunk
         * has no end, so it is parsed with end_ns = start_ns. */
        int64_t start_ns;
        int64_t end_ns;
        uint64_t size_bytes;
        bool open;
        bool is_growing, is_pinned; /* only the daemon knows */
} StoreChunk;

typedef ARRAY(StoreChunk) StoreChunks;

static inline bool store_chunk_overlaps(const StoreChunk *chunk, int64_t since_ns, int64_t until_ns) {
        return chunk->start_ns < until_ns && chunk->end_ns > since_ns;
}

/* Of chunks that are sorted by start: the last that had started by that time, or NULL. */
static inline StoreChunk *store_last_started_by(const StoreChunks *chunks, int64_t time_ns) {
        size_t count = time_ns < 0 ? 0 : ARRAY_COUNT_AT_OR_BELOW(chunks, (uint64_t) time_ns);
        return count > 0 ? &chunks->items[count - 1] : NULL;
}

#define STORE_BLOCK_BYTES 4096

/* In whole blocks of the usual size. */
static inline uint64_t store_chunk_disk_bytes(const StoreChunk *chunk) {
        return (chunk->size_bytes + STORE_BLOCK_BYTES - 1) / STORE_BLOCK_BYTES * STORE_BLOCK_BYTES;
}

ShortText store_chunk_name(const StoreChunk *chunk);

/* Returns false for a name that is not a chunk's. Leaves size_bytes 0. */
bool store_chunk_parse_name(const char *name, StoreChunk *ret);

/* The folder's chunks with their sizes, sorted by start. The caller frees `items`. */
int store_list_chunks(int dir_fd, StoreChunks *ret);

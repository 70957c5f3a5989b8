/* The folder of chunks, held by one daemon: its index, and the file of the open chunk. Times are wall times.
 */
#pragma once

#include "common/base/cursor.h"
#include "common/base/error.h"
#include "daemon/store/compressor.h"
#include "daemon/store/holds.h"
#include "daemon/store/pinboard.h"
#include "daemon/store/retention.h"

typedef struct Store Store;

/* Makes the folder if need be, locks it, and finishes what a crash left open. */
int store_open(const char *path, Error *error, Store **ret);
void store_free(Store *store);

/* Until this is called, nothing is removed. */
void store_set_retention(Store *store, const Retention *retention);

/* Removes the oldest chunks that retention has no room for. Each write does so too. */
void store_trim(Store *store, int64_t now_ns);

/* Waits until the last chunk that was closed is on the disk, under its closed name. */
void store_settle(Store *store);

int store_begin_chunk(Store *store, int64_t start_ns, Effort effort);

/* Both take whole NetTrace blocks, which bring the chunk up to `end_ns`. After a failure no chunk is open for
 * writing; what was stored before stays readable, and is closed at the next start. */
int store_append(Store *store, Bytes blocks, int64_t end_ns);
int store_close_chunk(Store *store, Bytes blocks, Bytes summary_frame, int64_t end_ns);
void store_abandon_chunk(Store *store);

/* Whether the open chunk should close, so that retention can go in small steps. */
bool store_chunk_is_full(const Store *store);

/* What the open chunk takes so far. */
uint64_t store_open_chunk_bytes(const Store *store);

const char *store_path(const Store *store);

/* Sorted by start; valid until the next change. */
const StoreChunks *store_chunks(const Store *store);

/* Of the chunk with that start, which may have gone. Ranks rise in the order of writing, even if the clock is
 * set back. They are not saved: a chunk that was there at the opening ranks by its start. */
int64_t store_rank_of(const Store *store, int64_t start_ns);

/* The first of the closed chunks that were written after that rank, or NULL; and how many they are. */
const StoreChunk *store_first_after(const Store *store, int64_t rank, size_t *ret_count);

/* While a window is held, its chunks can be read even after they have left the store. */
Holds *store_holds(Store *store);

Pinboard *store_pinboard(Store *store);

/* Returns a descriptor for reading. */
int store_read_chunk(const Store *store, int64_t start_ns, StoreChunk *ret_chunk);

typedef struct StoreSummary {
        size_t chunk_count;
        uint64_t size_bytes, pinned_bytes;
        int64_t oldest_ns, newest_ns; /* if there are chunks */
        int64_t held_ns;
        StoreBudget budget;
} StoreSummary;

StoreSummary store_summarize(const Store *store);

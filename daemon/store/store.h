/* The folder of chunks, held by one daemon. Times are wall times.
 *
 * Once it is open, no call but store_settle() and store_free() waits for its file system. They give jobs to
 * threads, and the index follows as those are finished. */
#pragma once

#include "common/base/clock.h"
#include "common/base/cursor.h"
#include "common/base/error.h"
#include "daemon/base/loss.h"
#include "daemon/settings/retention.h"
#include "daemon/store/compressor.h"
#include "daemon/store/holds.h"
#include "daemon/store/pinboard.h"

typedef struct Store Store;
typedef struct ChunkReading ChunkReading;

#define STORE_SETTINGS_NAME "started.conf"
/* A disk that is this far behind is worth a note; and at the second, not worth waiting for. */
#define STORE_SLOW_NS NS_PER_SEC
#define STORE_HUNG_NS (5 * NS_PER_SEC)

/* Makes the folder if need be, locks it, and finishes what a crash left open. */
int store_open(const char *path, Error *error, Store **ret);
/* What a hung disk has not taken is given up. */
void store_free(Store *store);

/* Readable when there are jobs to finish. */
int store_fd(const Store *store);
void store_finish_jobs(Store *store);

typedef enum StoreProgress {
        STORE_WRITTEN, /* the index has all that was appended */
        STORE_SYNCED,  /* and closed chunks and saved files would outlast a power cut */
} StoreProgress;

bool store_has_reached(const Store *store, StoreProgress progress);
/* For how long the oldest job on the way there has waited. */
int64_t store_delay_ns(const Store *store, StoreProgress progress);

/* Waits until it has no jobs, or hangs. */
void store_settle(Store *store);

/* What its threads have taken. */
int64_t store_cpu_ns(const Store *store);

/* Why nothing is being stored, or NULL. Reporting is for a chunk that could not be begun or continued. */
const char *store_failure(const Store *store);
void store_report_failure(Store *store, int code);

SavedFile *store_settings_file(Store *store);

/* Until this is called, nothing is removed. */
void store_set_retention(Store *store, const Retention *retention);

/* Removes the oldest chunks that retention has no room for. Each write does so too. */
void store_trim(Store *store, int64_t now_ns);

/* What some blocks hold. It goes into the totals as stored or as lost, once their write is done. */
typedef struct Cargo {
        Totals *totals; /* or NULL; they must outlive the store */
        LossCount records;
        Losses losses; /* that the blocks tell of */
} Cargo;

/* -ENOBUFS if too much waits for the disk. */
int store_begin_chunk(Store *store, int64_t start_ns, Effort effort);

/* Both take whole NetTrace blocks, which bring the chunk up to `end_ns`. They fail if an earlier write to it
 * has, and the cargo is then still the caller's, who abandons the chunk. What was stored before stays
 * readable, and is closed at the next start. */
int store_append(Store *store, Bytes blocks, int64_t end_ns, const Cargo *cargo);
int store_close_chunk(Store *store, Bytes blocks, Bytes summary_frame, int64_t end_ns, const Cargo *cargo);
void store_abandon_chunk(Store *store);

/* The failure of an earlier write to the open chunk, or 0. */
int store_check_chunk(const Store *store);

/* Whether the open chunk should close, so that retention can go in small steps, or as too much waits. */
bool store_chunk_is_full(const Store *store);

/* What the open chunk takes so far. */
uint64_t store_open_chunk_bytes(const Store *store);

const char *store_path(const Store *store);

/* Sorted by start; valid until the next change. */
const StoreChunks *store_chunks(const Store *store);

/* Of the chunk with that start, which may have gone. Ranks rise in the order of writing, even if the clock is
 * set back. They outlast a restart. */
int64_t store_rank_of(const Store *store, int64_t start_ns);

/* The first of the closed chunks that were written after that rank, or NULL; and how many they are. */
const StoreChunk *store_first_after(const Store *store, int64_t rank, size_t *ret_count);

/* While a window is held, its chunks can be read even after they have left the store. */
Holds *store_holds(Store *store);

Pinboard *store_pinboard(Store *store);

/* Begins to open a chunk. NULL if memory runs out. */
ChunkReading *store_read_chunk(Store *store, int64_t start_ns);
/* Lends a descriptor for reading, or gives -EINPROGRESS or the failure. */
int chunk_reading_get(const ChunkReading *reading, StoreChunk *ret_chunk);
void chunk_reading_free(ChunkReading *reading);
DEFINE_CLEANUP(ChunkReading *, chunk_reading_free)

typedef struct StoreSummary {
        size_t chunk_count;
        uint64_t size_bytes, pinned_bytes;
        int64_t oldest_ns, newest_ns; /* if there are chunks */
        int64_t held_ns;
        StoreBudget budget;
} StoreSummary;

StoreSummary store_summarize(const Store *store);

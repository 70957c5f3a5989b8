/* What the parts of the store share. Only the main thread touches it, but for `dir_fd`. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/store/store.h"

#define STORE_ORDER_NAME ".order"

typedef struct ChunkWriting ChunkWriting;

struct Store {
        char *path;
        int dir_fd, event_fd;
        /* A sync can take seconds on a disk that is merely busy, so it holds up no write and no export. */
        Disk *writer, *syncer;
        SavedFile settings_file, order_file;

        StoreChunks chunks;  /* as far as they have been written */
        uint64_t disk_bytes; /* of all chunks, in whole blocks */
        IdMap late_ranks;    /* by start, of the chunks whose rank is not their start */
        int64_t last_rank, rank_at_open;
        Holds holds;
        Pinboard pinboard;

        Compressor *compressor;
        ChunkWriting *writing; /* or NULL */
        IdMap closing;         /* the starts of those that wait for their closed name */
        size_t backlog_bytes;  /* of the writes that wait */
        Error failure;

        Retention retention;
        DiskSpace space;
        StoreBudget budget;
        bool is_trimming;
        int64_t trim_ns;
};

StoreChunk *store_find_chunk(const Store *store, int64_t start_ns);
size_t store_count_started_by(const Store *store, int64_t start_ns);

/* NULL if memory runs out. */
StoreChunk *store_insert_chunk(Store *store, const StoreChunk *chunk);

/* The ranks. Loading needs the index. */
void store_save_order(Store *store);
int store_load_order(Store *store);

/* Removes what there is no room for, by a measurement that follows all that has been written. */
void store_apply_space(Store *store, DiskSpace space, int64_t now_ns);

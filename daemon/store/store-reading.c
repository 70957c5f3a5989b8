/* Opens chunks for exports and followers. */

#include "common/base/paths.h"
#include "daemon/store/chunk-files.h"
#include "daemon/store/store-private.h"

struct ChunkReading {
        DiskJob job;
        Store *store;
        StoreChunk chunk;
        const KeptChunk *kept; /* or NULL */
        bool is_closing, is_done, is_wanted;
        int fd;
};

static void run_opening(DiskJob *job) {
        ChunkReading *reading = (ChunkReading *) job;

        if (!reading->kept)
                reading->fd = chunk_file_open(reading->store->dir_fd, &reading->chunk, reading->is_closing);
        else
                reading->fd = reading->kept->fd < 0 ? -ENOENT : reopen_regular_file(reading->kept->fd);
}

static void submit(ChunkReading *reading);

static void finish_opening(DiskJob *job) {
        ChunkReading *reading = (ChunkReading *) job;
        const StoreChunk *now = store_find_chunk(reading->store, reading->chunk.start_ns);

        /* It was closed while this job waited. */
        if (reading->fd == -ENOENT && reading->chunk.open && now && !now->open) {
                submit(reading);
                return;
        }
        if (now)
                reading->chunk = *now;
        reading->is_done = true;
        if (!reading->is_wanted)
                chunk_reading_free(reading);
}

static void submit(ChunkReading *reading) {
        const Store *store = reading->store;
        int64_t start_ns = reading->chunk.start_ns;
        const StoreChunk *chunk = store_find_chunk(store, start_ns);

        reading->kept = chunk ? NULL : holds_find(&store->holds, start_ns);
        if (!chunk && !reading->kept) {
                reading->is_done = true;
                return;
        }
        reading->chunk = chunk ? *chunk : reading->kept->chunk;
        reading->is_closing = id_map_get_number(&store->closing, (uint64_t) start_ns) != 0;
        disk_submit(store->writer, &reading->job);
}

ChunkReading *store_read_chunk(Store *store, int64_t start_ns) {
        ChunkReading *reading = malloc(sizeof *reading);
        if (!reading)
                return NULL;

        *reading = (ChunkReading){ .job = { .run = run_opening, .finish = finish_opening },
                                   .store = store,
                                   .chunk = { .start_ns = start_ns },
                                   .is_wanted = true,
                                   .fd = -ENOENT };
        submit(reading);
        return reading;
}

int chunk_reading_get(const ChunkReading *reading, StoreChunk *ret_chunk) {
        *ret_chunk = reading->chunk;
        return reading->is_done ? reading->fd : -EINPROGRESS;
}

static void run_closing(DiskJob *job) {
        closep(&((ChunkReading *) job)->fd);
}

static void finish_closing(DiskJob *job) {
        free(job);
}

void chunk_reading_free(ChunkReading *reading) {
        if (!reading)
                return;

        reading->is_wanted = false;
        if (!reading->is_done)
                return;
        reading->job = (DiskJob){ .run = run_closing, .finish = finish_closing };
        disk_submit(reading->store->writer, &reading->job);
}

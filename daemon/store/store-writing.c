/* Writes chunks behind the event loop's back. The index and the totals follow once each write is done. */

#include <assert.h>
#include <inttypes.h>

#include "common/base/time-format.h"
#include "daemon/base/debug-log.h"
#include "daemon/store/chunk-files.h"
#include "daemon/store/store-private.h"

/* Retention removes whole chunks, so each is at most this part of the store. */
#define MIN_CHUNKS_IN_STORE 8
/* Compressed; most of an hour on a small host. */
#define MAX_BACKLOG_BYTES (4 * MIB)

struct ChunkWriting {
        size_t references;
        int64_t start_ns;
        uint64_t submitted_bytes;
        int result; /* of the writes that are finished */
        /* The disk's thread has these to itself. */
        StoreChunk file;
        int file_result;
};

typedef struct Write {
        DiskJob job;
        Store *store;
        ChunkWriting *writing;
        Buffer data;
        size_t summary_bytes; /* at the end of the data */
        int64_t end_ns;
        bool is_last;
        Cargo cargo;

        int result;
        uint64_t size_bytes;
        DiskSpace space;
} Write;

typedef struct Closing {
        DiskJob job;
        Store *store;
        StoreChunk chunk;
        int result;
} Closing;

static void stop_growing(Store *store, int64_t start_ns) {
        StoreChunk *chunk = store_find_chunk(store, start_ns);

        if (chunk && TAKE_GENERIC(chunk->is_growing, false))
                pinboard_note_chunk(&store->pinboard, chunk);
}

static void release(Store *store, ChunkWriting *writing) {
        if (!writing || --writing->references > 0)
                return;
        stop_growing(store, writing->start_ns);
        free(writing);
}

static void run_closing(DiskJob *job) {
        Closing *closing = (Closing *) job;
        closing->result = chunk_file_close(closing->store->dir_fd, &closing->chunk);
}

static void leave_open(const Store *store, StoreChunk *chunk, int code) {
        chunk->open = true;
        log_warning("cannot close %s/%s: %s. The next start will.", store->path, store_chunk_name(chunk).text,
                    strerror(-code));
}

static void finish_closing(DiskJob *job) {
        _cleanup_free_ Closing *closing = (Closing *) job;
        Store *store = closing->store;
        StoreChunk *chunk = store_find_chunk(store, closing->chunk.start_ns);

        id_map_remove(&store->closing, (uint64_t) closing->chunk.start_ns);
        if (chunk && closing->result < 0)
                leave_open(store, chunk, closing->result);
}

static void begin_closing(Store *store, StoreChunk *chunk) {
        _cleanup_free_ Closing *closing = malloc(sizeof *closing);

        if (!closing || id_map_put_number(&store->closing, (uint64_t) chunk->start_ns, true) < 0) {
                leave_open(store, chunk, -ENOMEM);
                return;
        }
        chunk->open = false;
        *closing = (Closing){ .job = { .run = run_closing, .finish = finish_closing },
                              .store = store,
                              .chunk = *chunk };
        disk_submit(store->syncer, &TAKE_PTR(closing)->job);
}

static void run_write(DiskJob *job) {
        Write *write = (Write *) job;
        ChunkWriting *writing = write->writing;
        size_t size = write->data.size - write->summary_bytes;

        if (writing->file_result >= 0)
                writing->file_result = chunk_file_append(
                        write->store->dir_fd, &writing->file, (Bytes){ write->data.data, size },
                        (Bytes){ write->data.data + size, write->summary_bytes });
        write->result = writing->file_result;
        write->size_bytes = writing->file.size_bytes;
        write->space = chunk_files_measure_space(write->store->dir_fd);
}

/* It goes last, unless the clock was set back. */
static StoreChunk *add_to_index(Store *store, int64_t start_ns) {
        StoreChunk *chunk = store_insert_chunk(
                store,
                &(StoreChunk){ .start_ns = start_ns, .end_ns = start_ns, .open = true, .is_growing = true });
        if (!chunk)
                return NULL;

        /* Without the memory for it, the chunk is still recorded, and ranks by its start. */
        store->last_rank = MAX(start_ns, store->last_rank + 1);
        if (store->last_rank != start_ns) {
                (void) id_map_put_number(&store->late_ranks, (uint64_t) start_ns,
                                         (uint64_t) store->last_rank);
                store_save_order(store);
        }
        return chunk;
}

static void note_written(Store *store, const Write *write) {
        int64_t start_ns = write->writing->start_ns;
        StoreChunk *chunk = store_find_chunk(store, start_ns) ?: add_to_index(store, start_ns);

        log_debug("stored all before %s, with %" PRIu64 " more samples", format_rfc3339(write->end_ns).text,
                  write->cargo.records.samples);
        if (write->cargo.totals)
                write->cargo.totals->samples += write->cargo.records.samples;
        if (!chunk) /* the next start finds it */
                return;

        store->disk_bytes -= store_chunk_disk_bytes(chunk);
        chunk->size_bytes = write->size_bytes;
        chunk->end_ns = write->end_ns;
        store->disk_bytes += store_chunk_disk_bytes(chunk);
        if (write->is_last) {
                begin_closing(store, chunk);
                stop_growing(store, start_ns);
        }
}

void store_report_failure(Store *store, int code) {
        bool is_news = !store->failure.message[0];

        if (code == -ENOBUFS)
                error_format(
                        &store->failure,
                        "nothing is being stored, as the disk of %s does not keep up, and the memory for "
                        "what waits is used up. Check that disk; storing resumes by itself.",
                        store->path);
        else
                error_format(
                        &store->failure,
                        "nothing is being stored, as %s cannot be written: %s. Free some space or repair "
                        "the file system; storing resumes by itself.",
                        store->path, strerror(-code));
        if (is_news)
                log_error("%s", store->failure.message);
}

static void note_lost(Store *store, const Write *write) {
        Totals *totals = write->cargo.totals;
        const Losses lost = { .by_reason[LOSS_STORE_FAILED] = write->cargo.records };

        write->writing->result = write->result;
        stop_growing(store, write->writing->start_ns);
        store_report_failure(store, write->result);
        if (!totals)
                return;
        losses_add(&totals->losses, &lost);
        losses_add(&totals->unstored_losses, &lost);
        losses_add(&totals->unstored_losses, &write->cargo.losses);
}

static void write_free(Write *write) {
        if (write)
                buffer_deinit(&write->data);
        free(write);
}
DEFINE_CLEANUP(Write *, write_free)

static size_t memory_bytes(const Write *write) {
        return sizeof *write + write->data.capacity;
}

static void finish_write(DiskJob *job) {
        _cleanup_(write_freep) Write *write = (Write *) job;
        Store *store = write->store;

        assert(store->backlog_bytes >= memory_bytes(write));
        store->backlog_bytes -= memory_bytes(write);
        (write->result < 0 ? note_lost : note_written)(store, write);
        if (write->result >= 0 && write->writing == store->writing &&
            TAKE_GENERIC(store->failure.message[0], 0))
                log_info("storing again in %s", store->path);
        release(store, write->writing);
        store_apply_space(store, write->space, write->end_ns);
}

/* There is no use in holding back more than the store would keep. */
static bool is_backlog_full(const Store *store) {
        return store->backlog_bytes > MAX_BACKLOG_BYTES ||
               (store->backlog_bytes > store->budget.max_use_bytes &&
                disk_delay_ns(store->writer) >= STORE_SLOW_NS);
}

int store_begin_chunk(Store *store, int64_t start_ns, Effort effort) {
        assert(!store->writing); /* the one before is closed or abandoned */

        if (store_find_chunk(store, start_ns))
                return -EEXIST;
        if (is_backlog_full(store))
                return -ENOBUFS;

        store->writing = malloc(sizeof *store->writing);
        if (!store->writing)
                return -ENOMEM;
        *store->writing =
                (ChunkWriting){ .references = 1, .start_ns = start_ns, .file = { .start_ns = start_ns } };
        compressor_reset(store->compressor, effort);
        return 0;
}

int store_check_chunk(const Store *store) {
        return store->writing ? store->writing->result : 0;
}

void store_abandon_chunk(Store *store) {
        release(store, TAKE_PTR(store->writing));
}

/* `summary_frame` is NULL unless these are the last. */
static int submit(Store *store, Bytes blocks, const Bytes *summary_frame, int64_t end_ns,
                  const Cargo *cargo) {
        ChunkWriting *writing = store->writing;
        if (writing->result < 0)
                return writing->result;
        if (store->backlog_bytes > 2 * MAX_BACKLOG_BYTES) /* by a chunk that finds no moment to close */
                return -ENOBUFS;

        _cleanup_(write_freep) Write *write = malloc(sizeof *write);
        if (!write)
                return -ENOMEM;
        *write = (Write){ .job = { .run = run_write, .finish = finish_write },
                          .store = store,
                          .writing = writing,
                          .end_ns = end_ns,
                          .is_last = summary_frame,
                          .cargo = *cargo };

        int r = blocks.size > 0 ? compressor_pack(store->compressor, blocks, summary_frame, &write->data) : 0;
        if (summary_frame) {
                write->summary_bytes = summary_frame->size;
                buffer_append(&write->data, summary_frame->data, summary_frame->size);
        }
        if (r < 0)
                return r;
        r = buffer_status(&write->data);
        if (r < 0)
                return r;

        writing->references++;
        writing->submitted_bytes += write->data.size;
        store->backlog_bytes += memory_bytes(write);
        disk_submit(store->writer, &TAKE_PTR(write)->job);
        return 0;
}

int store_append(Store *store, Bytes blocks, int64_t end_ns, const Cargo *cargo) {
        assert(store->writing);

        /* An idle host need not wake the disk's thread. */
        StoreChunk *chunk = store_find_chunk(store, store->writing->start_ns);
        if (blocks.size == 0 && chunk && chunk->is_growing && store->backlog_bytes == 0) {
                chunk->end_ns = end_ns;
                return 0;
        }
        return submit(store, blocks, NULL, end_ns, cargo);
}

int store_close_chunk(Store *store, Bytes blocks, Bytes summary_frame, int64_t end_ns, const Cargo *cargo) {
        assert(store->writing);

        int r = submit(store, blocks, &summary_frame, end_ns, cargo);

        store_abandon_chunk(store);
        return r;
}

uint64_t store_open_chunk_bytes(const Store *store) {
        return store->writing ? store->writing->submitted_bytes : 0;
}

bool store_chunk_is_full(const Store *store) {
        return is_backlog_full(store) ||
               store_open_chunk_bytes(store) >
                       MAX(store->budget.room_bytes / MIN_CHUNKS_IN_STORE, STORE_BLOCK_BYTES);
}

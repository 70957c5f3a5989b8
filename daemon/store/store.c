#include "daemon/store/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/base/id-map.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/paths.h"
#include "daemon/store/closer.h"
#include "daemon/store/recovery.h"

#define HOLDER_NAME "lock"
/* Retention removes whole chunks, so each is at most this part of the store. */
#define MIN_CHUNKS_IN_STORE 8
/* Lowering a limit can free thousands of chunks, which must not hold up the rings. */
#define MAX_REMOVAL_NS (50 * NS_PER_MS)

struct Store {
        char *path;
        int dir_fd;
        StoreChunks chunks;
        Compressor *compressor;
        int open_fd;
        size_t open_index;
        Closer closer;
        Holds holds;
        Pinboard pinboard;
        Retention retention;
        StoreBudget budget;
        uint64_t disk_bytes; /* of all chunks, in whole blocks */
        IdMap late_ranks;    /* by start, of the chunks whose rank is not their start */
        int64_t last_rank, rank_at_open;
};

DEFINE_CLEANUP(Store *, store_free)

void store_free(Store *store) {
        if (!store)
                return;
        closep(&store->open_fd);
        store_settle(store);
        holds_deinit(&store->holds);
        id_map_deinit(&store->late_ranks);
        pins_deinit(&store->pinboard.pins);
        closep(&store->dir_fd);
        compressor_free(store->compressor);
        free(store->chunks.items);
        free(store->path);
        free(store);
}

/* Only a courtesy, so a full or read-only disk is no reason not to start. */
static void write_holder(const Store *store) {
        _cleanup_close_ int fd = openat(store->dir_fd, HOLDER_NAME,
                                        O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (fd >= 0)
                (void) dprintf(fd, "%d\n", getpid());
}

static int lock(Store *store, Error *error) {
        if (faccessat(store->dir_fd, ".", W_OK, AT_EACCESS) < 0 && errno != EROFS)
                return error_set(error, errno,
                                 "cannot write to the store %s: %m. Run as its owner or as root, or choose "
                                 "another folder with --store.",
                                 store->path);

        if (flock(store->dir_fd, LOCK_EX | LOCK_NB) >= 0) {
                write_holder(store);
                return 0;
        }
        if (errno != EWOULDBLOCK)
                return error_set(error, errno,
                                 "cannot lock the store %s: %m. Choose a local folder with --store.",
                                 store->path);

        _cleanup_free_ char *holder = NULL;
        long pid =
                read_text_file(store->dir_fd, HOLDER_NAME, KIB, &holder) >= 0 ? strtol(holder, NULL, 10) : 0;
        return error_set(error, -EBUSY,
                         "the store %s is in use by another nettraced (pid %ld). Stop that one, or choose "
                         "another folder with --store.",
                         store->path, pid);
}

static void recover(Store *store) {
        size_t kept = 0;

        ARRAY_FOREACH(chunk, &store->chunks) {
                int r = chunk->open ? recover_chunk(store->dir_fd, store->compressor, chunk) : 1;
                if (r < 0)
                        log_warning("cannot finish %s/%s: %s. It is left as it is; `tracectl convert` reads "
                                    "what is whole of it.",
                                    store->path, store_chunk_name(chunk).text, strerror(-r));
                if (r != 0) {
                        store->disk_bytes += store_chunk_disk_bytes(chunk);
                        store->chunks.items[kept++] = *chunk;
                }
        }
        store->chunks.count = kept;
}

int store_open(const char *path, Error *error, Store **ret) {
        _cleanup_(store_freep) Store *store = malloc(sizeof *store);
        if (!store)
                return -ENOMEM;
        *store = (Store){
                .dir_fd = -1, .open_fd = -1, .retention = { INT64_MAX }, .budget = { INT64_MAX, 0, INT64_MAX }
        };

        int r = make_parent_folders(path);
        if (r >= 0 && mkdir(path, 0700) < 0 && errno != EEXIST)
                r = negative_errno();
        if (r < 0)
                return error_set(
                        error, r,
                        "cannot make the store %s: %m. Run as root, or choose another folder with --store.",
                        path);

        store->path = realpath(path, NULL);
        store->dir_fd = store->path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        if (store->dir_fd < 0)
                return error_set(error, errno,
                                 "cannot open the store %s: %m. Run as its owner or as root, or choose "
                                 "another folder with --store.",
                                 path);

        if ((r = lock(store, error)) < 0 || (r = compressor_new(&store->compressor)) < 0)
                return r;
        if ((r = store_list_chunks(store->dir_fd, &store->chunks)) < 0)
                return error_set(error, r, "cannot list the store %s: %m. Check its file system.", path);

        recover(store);
        if (store->chunks.count > 0)
                store->last_rank = store->rank_at_open =
                        store->chunks.items[store->chunks.count - 1].start_ns;
        store->pinboard = (Pinboard){ store->path, &store->chunks };
        if ((r = pinboard_load(&store->pinboard, error)) < 0)
                return r;
        *ret = TAKE_PTR(store);
        return 0;
}

static size_t count_started_by(const Store *store, int64_t start_ns) {
        const StoreChunk *last = store_last_started_by(&store->chunks, start_ns);
        return last ? (size_t) (last - store->chunks.items) + 1 : 0;
}

static StoreChunk *find_chunk(const Store *store, int64_t start_ns) {
        StoreChunk *last = store_last_started_by(&store->chunks, start_ns);
        return last && last->start_ns == start_ns ? last : NULL;
}

static void finish_closing(Store *store, bool wait) {
        int r = closer_finish(&store->closer, wait);
        StoreChunk *chunk = r < 0 ? find_chunk(store, store->closer.chunk.start_ns) : NULL;
        if (!chunk)
                return;

        chunk->open = true;
        log_warning("cannot close %s/%s: %s. The next start will.", store->path, store_chunk_name(chunk).text,
                    strerror(-r));
}

void store_settle(Store *store) {
        finish_closing(store, true);
}

static bool is_in_use(const Store *store, size_t index) {
        return (store->open_fd >= 0 && index == store->open_index) ||
               (store->closer.busy && store->chunks.items[index].start_ns == store->closer.chunk.start_ns);
}

/* Returns false if the disk refuses. */
static bool remove_file(Store *store, const StoreChunk *chunk) {
        holds_keep(&store->holds, store->dir_fd, chunk);
        int r = unlinkat(store->dir_fd, store_chunk_name(chunk).text, 0) < 0 ? errno : 0;
        if (r == EPERM || r == EBUSY) /* as after `chattr +i`, which must not keep all later chunks too */
                log_warning("cannot remove %s/%s: %m. It no longer counts as part of the store; remove it by "
                            "hand.",
                            store->path, store_chunk_name(chunk).text);
        else if (r != 0 && r != ENOENT) {
                if (errno != EROFS) /* which the failing writes tell of */
                        log_warning("cannot remove %s/%s: %m. The store may grow past its limits; check its "
                                    "file system.",
                                    store->path, store_chunk_name(chunk).text);
                return false;
        }
        store->disk_bytes -= store_chunk_disk_bytes(chunk);
        id_map_remove(&store->late_ranks, (uint64_t) chunk->start_ns);
        return true;
}

/* What counts against MaxUse. */
static uint64_t unpinned_bytes(const Store *store) {
        return store->disk_bytes - store->pinboard.pinned_bytes;
}

/* Removes chunks from `first` on, but for the pinned ones, for as long as there is no room or they end by
 * `expired_ns`. */
static void remove_from(Store *store, size_t first, int64_t expired_ns) {
        int64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + MAX_REMOVAL_NS;
        StoreChunk *chunks = store->chunks.items;
        size_t kept = first, end = first;

        for (; end < store->chunks.count && !is_in_use(store, end) &&
               (unpinned_bytes(store) > store->budget.room_bytes || chunks[end].end_ns <= expired_ns);
             end++)
                if (chunks[end].is_pinned)
                        chunks[kept++] = chunks[end];
                else if ((end > kept && clock_now_ns(CLOCK_MONOTONIC) > deadline_ns) ||
                         !remove_file(store, &chunks[end]))
                        break;
        if (end == kept)
                return;

        memmove(chunks + kept, chunks + end, (store->chunks.count - end) * sizeof *chunks);
        store->chunks.count -= end - kept;
        if (store->open_index >= end)
                store->open_index -= end - kept;
}

void store_trim(Store *store, int64_t now_ns) {
        struct statvfs disk;
        DiskSpace space = { INT64_MAX, INT64_MAX };

        /* A file system that tells no size has no limit. */
        if (fstatvfs(store->dir_fd, &disk) >= 0 && disk.f_blocks > 0)
                space = (DiskSpace){ disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize };
        store->budget = retention_budget(&store->retention, space, unpinned_bytes(store));
        store->pinboard.max_bytes = store->budget.max_pin_use_bytes;
        finish_closing(store, false);

        /* After the clock was set back, the chunks that seem the newest were written first. */
        remove_from(store, count_started_by(store, now_ns), INT64_MIN);
        remove_from(store, 0,
                    store->retention.max_age_ns > 0 ? now_ns - store->retention.max_age_ns : INT64_MIN);
}

void store_set_retention(Store *store, const Retention *retention) {
        store->retention = *retention;
}

int store_begin_chunk(Store *store, int64_t start_ns, Effort effort) {
        /* It goes last, unless the clock was set back. */
        StoreChunk chunk = { start_ns, start_ns, .open = true, .is_growing = true };
        size_t index = count_started_by(store, start_ns);
        if (find_chunk(store, start_ns))
                return -EEXIST;
        if (ARRAY_RESERVE(&store->chunks, store->chunks.count + 1) < 0)
                return -ENOMEM;

        store->open_fd = openat(store->dir_fd, store_chunk_name(&chunk).text,
                                O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (store->open_fd < 0)
                return negative_errno();

        /* Without the memory for it, the chunk is still recorded, and ranks by its start. */
        store->last_rank = MAX(start_ns, store->last_rank + 1);
        if (store->last_rank != start_ns)
                (void) id_map_put_number(&store->late_ranks, (uint64_t) start_ns,
                                         (uint64_t) store->last_rank);

        StoreChunk *slot = &store->chunks.items[index];
        memmove(slot + 1, slot, (store->chunks.count++ - index) * sizeof *slot);
        *slot = chunk;
        store->open_index = index;
        compressor_reset(store->compressor, effort);
        return 0;
}

void store_abandon_chunk(Store *store) {
        if (store->open_fd < 0)
                return;

        /* A part of the last write would give samples that are counted as lost. */
        StoreChunk *chunk = &store->chunks.items[store->open_index];
        if (ftruncate(store->open_fd, (off_t) chunk->size_bytes) < 0)
                log_warning("cannot cut %s/%s back to its last whole write: %m", store->path,
                            store_chunk_name(chunk).text);
        closep(&store->open_fd);
        chunk->is_growing = false;

        if (chunk->size_bytes > 0)
                pinboard_note_chunk(&store->pinboard, chunk);
        else {
                (void) unlinkat(store->dir_fd, store_chunk_name(chunk).text, 0);
                id_map_remove(&store->late_ranks, (uint64_t) chunk->start_ns);
                memmove(chunk, chunk + 1, (--store->chunks.count - store->open_index) * sizeof *chunk);
        }
}

/* The file is at its end. */
static void append_summary(Store *store, StoreChunk *chunk, Bytes frame) {
        if (write_all(store->open_fd, frame.data, frame.size) >= 0)
                chunk->size_bytes += frame.size;
        else if (ftruncate(store->open_fd, (off_t) chunk->size_bytes) < 0)
                log_warning("%s/%s ends in half a summary: %m", store->path, store_chunk_name(chunk).text);
}

/* `summary_frame` is NULL unless these are the last. */
static int write_blocks(Store *store, Bytes blocks, int64_t end_ns, const Bytes *summary_frame) {
        StoreChunk *chunk = &store->chunks.items[store->open_index];
        uint64_t disk_bytes_before = store_chunk_disk_bytes(chunk);

        int r = blocks.size > 0 ? compressor_write(store->compressor, store->open_fd, blocks, summary_frame,
                                                   &chunk->size_bytes)
                                : 0;
        if (r >= 0 && summary_frame)
                append_summary(store, chunk, *summary_frame);
        store->disk_bytes += store_chunk_disk_bytes(chunk) - disk_bytes_before;
        if (r < 0)
                store_abandon_chunk(store);
        else
                chunk->end_ns = end_ns;
        store_trim(store, end_ns);
        return r;
}

int store_append(Store *store, Bytes blocks, int64_t end_ns) {
        return write_blocks(store, blocks, end_ns, NULL);
}

int store_close_chunk(Store *store, Bytes blocks, Bytes summary_frame, int64_t end_ns) {
        int r = write_blocks(store, blocks, end_ns, &summary_frame);
        if (r < 0)
                return r;

        store_settle(store);
        StoreChunk *chunk = &store->chunks.items[store->open_index];
        chunk->open = chunk->is_growing = false;
        pinboard_note_chunk(&store->pinboard, chunk);
        closer_start(&store->closer, store->dir_fd, TAKE_FD(store->open_fd), chunk);
        return 0;
}

Pinboard *store_pinboard(Store *store) {
        return &store->pinboard;
}

uint64_t store_open_chunk_bytes(const Store *store) {
        return store->open_fd >= 0 ? store->chunks.items[store->open_index].size_bytes : 0;
}

bool store_chunk_is_full(const Store *store) {
        return store_open_chunk_bytes(store) >
               MAX(store->budget.room_bytes / MIN_CHUNKS_IN_STORE, STORE_BLOCK_BYTES);
}

Holds *store_holds(Store *store) {
        return &store->holds;
}

const char *store_path(const Store *store) {
        return store->path;
}

const StoreChunks *store_chunks(const Store *store) {
        return &store->chunks;
}

int64_t store_rank_of(const Store *store, int64_t start_ns) {
        /* It was written before the clock was set back, and had gone by the time that the store was opened.
         */
        if (start_ns > store->last_rank && start_ns > clock_now_ns(CLOCK_REALTIME))
                return store->rank_at_open;
        return (int64_t) id_map_get_number(&store->late_ranks, (uint64_t) start_ns) ?: start_ns;
}

const StoreChunk *store_first_after(const Store *store, int64_t rank, size_t *ret_count) {
        /* No chunk ranks below its start, so all that start later count. */
        size_t index = count_started_by(store, rank), count = store->chunks.count - index;
        const StoreChunk *first = NULL;

        count -= store->open_fd >= 0 && store->open_index >= index;
        for (; !first && index < store->chunks.count; index++) {
                const StoreChunk *chunk = &store->chunks.items[index];
                if (!chunk->is_growing && store_rank_of(store, chunk->start_ns) == chunk->start_ns)
                        first = chunk;
        }
        ID_MAP_FOREACH(late, &store->late_ranks) {
                const StoreChunk *chunk = find_chunk(store, (int64_t) late->key);
                if (!chunk || chunk->is_growing || (int64_t) late->number <= rank)
                        continue;
                count += chunk->start_ns <= rank;
                if (!first || (int64_t) late->number < store_rank_of(store, first->start_ns))
                        first = chunk;
        }
        *ret_count = count;
        return first;
}

static int open_for_reading(const Store *store, const StoreChunk *chunk) {
        int fd = openat(store->dir_fd, store_chunk_name(chunk).text,
                        O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        return fd < 0 ? negative_errno() : fd;
}

int store_read_chunk(const Store *store, int64_t start_ns, StoreChunk *ret_chunk) {
        const StoreChunk *chunk = find_chunk(store, start_ns);
        if (!chunk)
                return holds_read_chunk(&store->holds, start_ns, ret_chunk);

        /* In the order of its names, since the closer may rename it at any moment. */
        int fd = store->closer.busy ? open_for_reading(store, &(StoreChunk){ start_ns, .open = true })
                                    : -ENOENT;
        *ret_chunk = *chunk;
        return fd == -ENOENT ? open_for_reading(store, chunk) : fd;
}

StoreSummary store_summarize(const Store *store) {
        StoreSummary summary = { .chunk_count = store->chunks.count,
                                 .oldest_ns = INT64_MAX,
                                 .budget = store->budget,
                                 .pinned_bytes = store->pinboard.pinned_bytes };

        ARRAY_FOREACH(chunk, &store->chunks) {
                summary.size_bytes += chunk->size_bytes;
                summary.held_ns += chunk->end_ns - chunk->start_ns;
                summary.oldest_ns = MIN(summary.oldest_ns, chunk->start_ns);
                summary.newest_ns = MAX(summary.newest_ns, chunk->end_ns);
        }
        return summary;
}

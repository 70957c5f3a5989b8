/* The store's opening and closing, and its index. */

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/paths.h"
#include "daemon/store/chunk-files.h"
#include "daemon/store/recovery.h"
#include "daemon/store/store-private.h"

#define HOLDER_NAME "lock"
#define SETTLE_POLL_MS 100

DEFINE_CLEANUP(Store *, store_free)

static bool is_idle(const Store *store) {
        return disk_is_idle(store->writer) && disk_is_idle(store->syncer);
}

void store_free(Store *store) {
        if (!store)
                return;
        store_abandon_chunk(store);
        holds_deinit(&store->holds);
        store_settle(store);

        /* A thread may still come back to this memory before the process ends. */
        if (!is_idle(store)) {
                log_error(
                        "the disk of %s does not answer, so what it has not taken is lost. Check that disk.",
                        store->path);
                return;
        }
        disk_free(store->writer);
        disk_free(store->syncer);
        saved_file_deinit(&store->settings_file);
        saved_file_deinit(&store->order_file);
        id_map_deinit(&store->late_ranks);
        id_map_deinit(&store->closing);
        pinboard_deinit(&store->pinboard);
        closep(&store->dir_fd);
        closep(&store->event_fd);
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

static int start_threads(Store *store) {
        store->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

        int r = store->event_fd < 0 ? negative_errno() : disk_new(store->event_fd, &store->writer);
        if (r < 0)
                return r;
        r = disk_new(store->event_fd, &store->syncer);
        if (r < 0)
                return r;
        store->holds.disk = store->writer;
        return saved_file_init(&store->settings_file, store->syncer, store->path, STORE_SETTINGS_NAME)
                       ?: saved_file_init(&store->order_file, store->syncer, store->path, STORE_ORDER_NAME);
}

int store_open(const char *path, Error *error, Store **ret) {
        _cleanup_(store_freep) Store *store = malloc(sizeof *store);
        if (!store)
                return -ENOMEM;
        *store = (Store){
                .dir_fd = -1,
                .event_fd = -1,
                .retention = { .max_use_bytes = INT64_MAX },
                .budget = { .max_use_bytes = INT64_MAX, .max_pin_use_bytes = 0, .room_bytes = INT64_MAX }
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

        r = lock(store, error);
        if (r < 0)
                return r;
        r = compressor_new(&store->compressor);
        if (r < 0)
                return r;
        r = start_threads(store);
        if (r < 0)
                return r;
        r = store_list_chunks(store->dir_fd, &store->chunks);
        if (r < 0)
                return error_set(error, r, "cannot list the store %s: %m. Check its file system.", path);

        recover(store);
        r = store_load_order(store);
        if (r < 0)
                return r;
        store->rank_at_open = store->last_rank;
        store->space = chunk_files_measure_space(store->dir_fd);
        r = pinboard_load(&store->pinboard, store->syncer, store->path, &store->chunks, error);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(store);
        return 0;
}

int store_fd(const Store *store) {
        return store->event_fd;
}

void store_finish_jobs(Store *store) {
        eventfd_t ignored;

        (void) eventfd_read(store->event_fd, &ignored);
        disk_finish_jobs(store->writer);
        disk_finish_jobs(store->syncer);
}

bool store_has_reached(const Store *store, StoreProgress progress) {
        return store->backlog_bytes == 0 && !store->is_trimming &&
               (progress == STORE_WRITTEN || disk_is_idle(store->syncer));
}

int64_t store_delay_ns(const Store *store, StoreProgress progress) {
        int64_t writer_ns = disk_delay_ns(store->writer),
                syncer_ns = progress == STORE_SYNCED ? disk_delay_ns(store->syncer) : 0;
        return MAX(writer_ns, syncer_ns);
}

void store_settle(Store *store) {
        while (!is_idle(store) && store_delay_ns(store, STORE_SYNCED) < STORE_HUNG_NS) {
                (void) poll(&(struct pollfd){ .fd = store->event_fd, .events = POLLIN }, 1, SETTLE_POLL_MS);
                store_finish_jobs(store);
        }
}

int64_t store_cpu_ns(const Store *store) {
        return disk_cpu_ns(store->writer) + disk_cpu_ns(store->syncer);
}

const char *store_failure(const Store *store) {
        return store->failure.message[0] ? store->failure.message : NULL;
}

size_t store_count_started_by(const Store *store, int64_t start_ns) {
        const StoreChunk *last = store_last_started_by(&store->chunks, start_ns);
        return last ? (size_t) (last - store->chunks.items) + 1 : 0;
}

StoreChunk *store_find_chunk(const Store *store, int64_t start_ns) {
        StoreChunk *last = store_last_started_by(&store->chunks, start_ns);
        return last && last->start_ns == start_ns ? last : NULL;
}

StoreChunk *store_insert_chunk(Store *store, const StoreChunk *chunk) {
        size_t index = store_count_started_by(store, chunk->start_ns);
        if (ARRAY_RESERVE(&store->chunks, store->chunks.count + 1) < 0)
                return NULL;

        StoreChunk *slot = &store->chunks.items[index];
        memmove(slot + 1, slot, (store->chunks.count++ - index) * sizeof *slot);
        *slot = *chunk;
        store->disk_bytes += store_chunk_disk_bytes(chunk);
        return slot;
}

SavedFile *store_settings_file(Store *store) {
        return &store->settings_file;
}

Pinboard *store_pinboard(Store *store) {
        return &store->pinboard;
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
        const StoreChunk *first = NULL;
        size_t count = 0;

        for (size_t index = store_count_started_by(store, rank); index < store->chunks.count; index++) {
                const StoreChunk *chunk = &store->chunks.items[index];
                count += !chunk->is_growing;
                if (!first && !chunk->is_growing && store_rank_of(store, chunk->start_ns) == chunk->start_ns)
                        first = chunk;
        }
        ID_MAP_FOREACH(late, &store->late_ranks) {
                const StoreChunk *chunk = store_find_chunk(store, (int64_t) late->key);
                if (!chunk || chunk->is_growing || (int64_t) late->number <= rank)
                        continue;
                count += chunk->start_ns <= rank;
                if (!first || (int64_t) late->number < store_rank_of(store, first->start_ns))
                        first = chunk;
        }
        *ret_count = count;
        return first;
}

StoreSummary store_summarize(const Store *store) {
        StoreSummary summary = { .chunk_count = store->chunks.count,
                                 .oldest_ns = INT64_MAX,
                                 .budget = store->budget,
                                 .pinned_bytes = pinboard_size(&store->pinboard) };

        ARRAY_FOREACH(chunk, &store->chunks) {
                summary.size_bytes += chunk->size_bytes;
                summary.held_ns += chunk->end_ns - chunk->start_ns;
                summary.oldest_ns = MIN(summary.oldest_ns, chunk->start_ns);
                summary.newest_ns = MAX(summary.newest_ns, chunk->end_ns);
        }
        return summary;
}

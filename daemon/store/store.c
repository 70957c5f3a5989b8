#include "daemon/store/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/paths.h"
#include "daemon/store/recovery.h"

#define LOCK_NAME "lock"

struct Store {
        char *path;
        int dir_fd, lock_fd;
        StoreChunks chunks;
        Compressor *compressor;
        int open_fd;
        size_t open_index;
};

DEFINE_CLEANUP(Store *, store_free)

void store_free(Store *store) {
        if (!store)
                return;
        closep(&store->open_fd);
        closep(&store->lock_fd);
        closep(&store->dir_fd);
        compressor_free(store->compressor);
        free(store->chunks.items);
        free(store->path);
        free(store);
}

static int lock(Store *store, Error *error) {
        store->lock_fd = openat(store->dir_fd, LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (store->lock_fd < 0)
                return error_set(error, errno,
                                 "cannot write to the store %s: %m. Run as its owner or as root, or choose "
                                 "another folder with --store.",
                                 store->path);

        if (flock(store->lock_fd, LOCK_EX | LOCK_NB) >= 0) {
                if (ftruncate(store->lock_fd, 0) >= 0) /* the pid is only a courtesy */
                        (void) dprintf(store->lock_fd, "%d\n", getpid());
                return 0;
        }
        if (errno != EWOULDBLOCK)
                return error_set(error, errno,
                                 "cannot lock the store %s: %m. Choose a local folder with --store.",
                                 store->path);

        char holder[16] = "";
        long pid = read(store->lock_fd, holder, sizeof holder - 1) > 0 ? strtol(holder, NULL, 10) : 0;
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
                if (r != 0)
                        store->chunks.items[kept++] = *chunk;
        }
        store->chunks.count = kept;
}

int store_open(const char *path, Error *error, Store **ret) {
        _cleanup_(store_freep) Store *store = malloc(sizeof *store);
        if (!store)
                return -ENOMEM;
        *store = (Store){ .dir_fd = -1, .lock_fd = -1, .open_fd = -1 };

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
        *ret = TAKE_PTR(store);
        return 0;
}

static size_t count_started_by(const Store *store, int64_t start_ns) {
        return ARRAY_COUNT_AT_OR_BELOW(&store->chunks, (uint64_t) start_ns);
}

int store_begin_chunk(Store *store, int64_t start_ns) {
        /* It goes last, unless the clock was set back. */
        StoreChunk chunk = { start_ns, start_ns, .open = true };
        size_t index = count_started_by(store, start_ns);
        if (index > 0 && store->chunks.items[index - 1].start_ns == start_ns)
                return -EEXIST;
        if (ARRAY_RESERVE(&store->chunks, store->chunks.count + 1) < 0)
                return -ENOMEM;

        store->open_fd = openat(store->dir_fd, store_chunk_name(&chunk).text,
                                O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (store->open_fd < 0)
                return negative_errno();

        StoreChunk *slot = &store->chunks.items[index];
        memmove(slot + 1, slot, (store->chunks.count++ - index) * sizeof *slot);
        *slot = chunk;
        store->open_index = index;
        compressor_reset(store->compressor);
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

        if (chunk->size_bytes == 0) {
                (void) unlinkat(store->dir_fd, store_chunk_name(chunk).text, 0);
                memmove(chunk, chunk + 1, (--store->chunks.count - store->open_index) * sizeof *chunk);
        }
}

static int write_blocks(Store *store, Bytes blocks, int64_t end_ns, bool last) {
        StoreChunk *chunk = &store->chunks.items[store->open_index];

        int r = blocks.size > 0 ? compressor_write(store->compressor, store->open_fd, blocks, last,
                                                   &chunk->size_bytes)
                                : 0;
        if (r < 0)
                store_abandon_chunk(store);
        else
                chunk->end_ns = end_ns;
        return r;
}

int store_append(Store *store, Bytes blocks, int64_t end_ns) {
        return write_blocks(store, blocks, end_ns, false);
}

int store_close_chunk(Store *store, Bytes blocks, int64_t end_ns) {
        int r = write_blocks(store, blocks, end_ns, true);
        if (r < 0)
                return r;

        /* The content reaches the disk before the name that says it is whole. */
        _cleanup_close_ int fd = TAKE_FD(store->open_fd);
        StoreChunk *chunk = &store->chunks.items[store->open_index];
        const StoreChunk closed = { chunk->start_ns, chunk->end_ns, chunk->size_bytes };
        if (fdatasync(fd) < 0 || renameat(store->dir_fd, store_chunk_name(chunk).text, store->dir_fd,
                                          store_chunk_name(&closed).text) < 0)
                log_warning("cannot close %s/%s: %m. The next start will.", store->path,
                            store_chunk_name(chunk).text);
        else
                *chunk = closed;
        return 0;
}

uint64_t store_open_chunk_bytes(const Store *store) {
        return store->open_fd >= 0 ? store->chunks.items[store->open_index].size_bytes : 0;
}

const char *store_path(const Store *store) {
        return store->path;
}

const StoreChunks *store_chunks(const Store *store) {
        return &store->chunks;
}

int store_read_chunk(const Store *store, int64_t start_ns, StoreChunk *ret_chunk) {
        size_t count = count_started_by(store, start_ns);
        if (count == 0 || store->chunks.items[count - 1].start_ns != start_ns)
                return -ENOENT;

        const StoreChunk *chunk = &store->chunks.items[count - 1];
        int fd = openat(store->dir_fd, store_chunk_name(chunk).text,
                        O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        if (fd < 0)
                return negative_errno();
        *ret_chunk = *chunk;
        return fd;
}

StoreSummary store_summarize(const Store *store) {
        StoreSummary summary = { .chunk_count = store->chunks.count, .oldest_ns = INT64_MAX };

        ARRAY_FOREACH(chunk, &store->chunks) {
                summary.size_bytes += chunk->size_bytes;
                summary.held_ns += chunk->end_ns - chunk->start_ns;
                summary.oldest_ns = MIN(summary.oldest_ns, chunk->start_ns);
                summary.newest_ns = MAX(summary.newest_ns, chunk->end_ns);
        }
        return summary;
}

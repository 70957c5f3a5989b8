#include "daemon/store/chunk-files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "common/base/io.h"

static ShortText open_name(const StoreChunk *chunk) {
        return store_chunk_name(&(StoreChunk){ .start_ns = chunk->start_ns, .open = true });
}

/* A part of a write would give samples that are counted as lost. */
static int append_whole(int fd, Bytes data, uint64_t *size_bytes) {
        int r = write_all(fd, data.data, data.size);
        if (r >= 0)
                *size_bytes += data.size;
        else if (ftruncate(fd, (off_t) *size_bytes) < 0)
                return negative_errno();
        return r;
}

int chunk_file_append(int dir_fd, StoreChunk *chunk, Bytes data, Bytes summary) {
        bool is_new = chunk->size_bytes == 0;
        _cleanup_close_ int fd =
                openat(dir_fd, open_name(chunk).text,
                       O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | (is_new ? O_CREAT | O_EXCL : 0), 0600);
        if (fd < 0)
                return negative_errno();

        int r = append_whole(fd, data, &chunk->size_bytes);
        if (r >= 0)
                (void) append_whole(fd, summary, &chunk->size_bytes);
        else if (is_new)
                (void) unlinkat(dir_fd, open_name(chunk).text, 0);
        return r;
}

/* The content reaches the disk before the name that says it is whole. */
int chunk_file_close(int dir_fd, const StoreChunk *chunk) {
        _cleanup_close_ int fd = openat(dir_fd, open_name(chunk).text, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
        int r = fd < 0 || fdatasync(fd) < 0 ||
                                renameat(dir_fd, open_name(chunk).text, dir_fd,
                                         store_chunk_name(chunk).text) < 0
                        ? negative_errno()
                        : 0;

        /* Under either name, it then outlasts a power cut. */
        (void) fsync(dir_fd);
        return r;
}

static int open_for_reading(int dir_fd, ShortText name) {
        int fd = openat(dir_fd, name.text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        return fd < 0 ? negative_errno() : fd;
}

/* In the order of its names, since it may be renamed at any moment. */
int chunk_file_open(int dir_fd, const StoreChunk *chunk, bool is_closing) {
        int fd = is_closing ? open_for_reading(dir_fd, open_name(chunk)) : -ENOENT;
        return fd == -ENOENT ? open_for_reading(dir_fd, store_chunk_name(chunk)) : fd;
}

DiskSpace chunk_files_measure_space(int dir_fd) {
        struct statvfs disk;

        /* A file system that tells no size has no limit. */
        if (fstatvfs(dir_fd, &disk) < 0 || disk.f_blocks == 0)
                return (DiskSpace){ .total_bytes = INT64_MAX, .free_bytes = INT64_MAX };
        return (DiskSpace){ .total_bytes = disk.f_blocks * disk.f_frsize,
                            .free_bytes = disk.f_bavail * disk.f_frsize };
}

#include "daemon/runtimes/file-reading.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/base/clock.h"
#include "common/base/paths.h"
#include "common/base/text.h"

/* Its names take the main thread a few milliseconds. */
#define PIECE_BYTES (512 * KIB)
/* File times come from a clock that moves in ticks of up to 10 ms. */
#define FILE_CLOCK_SLACK_NS (20 * NS_PER_MS)

void file_reading_init(FileReading *reading, const FileFormat *format, const Target *target,
                       const char *path) {
        char root[PATH_MAX] = "";
        ssize_t root_length = readlink(proc_path(target->tid, "root").text, root, sizeof root - 1);

        /* /proc gives a chroot's paths from outside it. */
        const char *inner = startswith(path, root);
        path = inner && inner[0] == '/' ? inner : path;
        const char *name = path_basename(path);

        *reading = (FileReading){ .format = format,
                                  .target = *target,
                                  .folder = strndup(path, (size_t) (name - path)),
                                  .name = strdup(name),
                                  .root_path = root_length > 0 ? strdup(root) : NULL,
                                  .root_fd = target_open_root(target),
                                  .folder_fd = -1,
                                  .fd = -1,
                                  .behind = true };
}

static void close_all(FileReading *reading) {
        closep(&reading->root_fd);
        closep(&reading->folder_fd);
        closep(&reading->fd);
}

void file_reading_deinit(FileReading *reading) {
        free(reading->folder);
        free(reading->name);
        free(reading->root_path);
        close_all(reading);
        buffer_deinit(&reading->batch);
}

/* From the kernel's cache, so that a hung server can't block the caller. Zeroed on failure. */
static FileStamp read_stamp(int fd) {
        struct statx status;
        if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status) < 0)
                return (FileStamp){ 0 };

        return (FileStamp){
                .device = makedev(status.stx_dev_major, status.stx_dev_minor),
                .inode = status.stx_ino,
                .size_bytes = status.stx_size,
                .modified_ns = (int64_t) ((uint64_t) status.stx_mtime.tv_sec * NS_PER_SEC +
                                          status.stx_mtime.tv_nsec),
                .changed_ns = (int64_t) ((uint64_t) status.stx_ctime.tv_sec * NS_PER_SEC +
                                         status.stx_ctime.tv_nsec),
                .links = status.stx_nlink,
                .owner = status.stx_uid,
        };
}

static bool is_same_file(FileStamp a, FileStamp b) {
        return a.device == b.device && a.inode == b.inode;
}

static bool has_changed(int fd, const FileStamp *before) {
        FileStamp now = read_stamp(fd);
        return now.size_bytes != before->size_bytes || now.changed_ns != before->changed_ns ||
               now.links != before->links;
}

bool file_reading_has_news(const FileReading *reading) {
        if (reading->behind || reading->on_passing_mount ||
            (reading->fd >= 0 && has_changed(reading->fd, &reading->stamp)))
                return true;
        if (reading->fd >= 0 && reading->stamp.links > 0)
                return false;
        return reading->folder_fd >= 0 ? has_changed(reading->folder_fd, &reading->folder_stamp)
                                       : reading->root_fd >= 0;
}

static void start_over(FileReading *reading) {
        reading->offset = reading->memo = reading->mark_offset = reading->mark_bytes = 0;
        reading->damaged = reading->skipped = reading->after_gap = false;
}

static bool is_trusted(FileReading *reading, uint32_t owner) {
        return target_trusts(&reading->target, owner) ||
               (target_refresh(&reading->target) >= 0 && target_trusts(&reading->target, owner));
}

static void open_file(FileReading *reading) {
        /* A second change within the same tick would not show, so a fresh time is not relied on. */
        reading->folder_stamp = read_stamp(reading->folder_fd);
        if (reading->folder_stamp.changed_ns > clock_now_ns(CLOCK_REALTIME) - FILE_CLOCK_SLACK_NS)
                reading->folder_stamp.changed_ns = 0;

        _cleanup_close_ int path_fd =
                openat(reading->folder_fd, reading->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (path_fd < 0)
                return;
        FileStamp stamp = read_stamp(path_fd);
        bool is_known = reading->is_found && is_same_file(stamp, reading->stamp);
        if (is_known && reading->fd >= 0)
                return;

        int fd = is_trusted(reading, stamp.owner) ? reopen_regular_file(path_fd) : -EPERM;
        reading->problem =
                fd < 0 ? "its perf map or jitdump is not a readable, regular file of its own user or of root"
                       : NULL;
        if (fd < 0)
                return;
        closep(&reading->fd);
        reading->fd = fd;
        reading->is_found = true;
        if (is_known)
                return;
        reading->stamp = stamp;
        reading->left_over = stamp.modified_ns < reading->target.start_realtime_ns - FILE_CLOCK_SLACK_NS;
        start_over(reading);
}

static void set_mark(FileReading *reading, uint64_t end) {
        size_t size = MIN(end, sizeof reading->mark);
        reading->mark_offset = end - size;
        ssize_t count = pread(reading->fd, reading->mark, size, (off_t) reading->mark_offset);
        reading->mark_bytes = count > 0 ? (size_t) count : 0;
}

/* A container's mounts go with it, and /tmp, where perf maps lie, stays. */
static bool may_be_unmounted(const FileReading *reading) {
        if (reading->target.in_pid_namespace || !reading->root_path)
                return false;
        return !streq(reading->root_path, "/") ||
               (reading->folder_fd >= 0 && !streq(reading->folder, "/tmp/") &&
                read_stamp(reading->folder_fd).device != reading->root_stamp.device);
}

/* Its path still leads there once the process has gone. */
static int reopen_root(const FileReading *reading) {
        _cleanup_close_ int fd = target_open_root(&reading->target);
        if (!is_same_file(read_stamp(fd), reading->root_stamp)) {
                closep(&fd);
                fd = open(reading->root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        }
        return is_same_file(read_stamp(fd), reading->root_stamp) ? TAKE_FD(fd) : -ENOENT;
}

static void open_folder(FileReading *reading) {
        if (reading->on_passing_mount)
                reading->root_fd = reopen_root(reading);
        if (reading->root_fd < 0 || !reading->folder || !reading->name)
                return;

        reading->root_stamp = read_stamp(reading->root_fd);
        reading->folder_fd = open_in_root(reading->root_fd, reading->folder, O_PATH | O_DIRECTORY);
        reading->on_passing_mount |= may_be_unmounted(reading);
}

static void locate(FileReading *reading) {
        if (reading->folder_fd < 0)
                open_folder(reading);
        if (reading->folder_fd < 0)
                return;
        closep(&reading->root_fd);
        open_file(reading);

        /* What an earlier process with this pid wrote is passed over. Some runtimes append to it. */
        if (reading->left_over && reading->offset == 0) {
                reading->offset = reading->stamp.size_bytes;
                set_mark(reading, reading->offset);
        }
}

void file_reading_locate(FileReading *reading) {
        locate(reading);
        if (reading->on_passing_mount)
                close_all(reading);
}

static bool was_rewritten(const FileReading *reading, const FileStamp *now) {
        uint8_t there[sizeof reading->mark];

        if (now->size_bytes <= reading->stamp.size_bytes && now->modified_ns != reading->stamp.modified_ns &&
            !reading->behind)
                return true;
        return pread(reading->fd, there, reading->mark_bytes, (off_t) reading->mark_offset) !=
                       (ssize_t) reading->mark_bytes ||
               memcmp(there, reading->mark, reading->mark_bytes) != 0;
}

static void read_piece(FileReading *reading, int64_t since_ns) {
        size_t size = MIN(reading->stamp.size_bytes - reading->offset, PIECE_BYTES);
        _cleanup_free_ uint8_t *data = malloc(size);
        ssize_t count = data ? pread(reading->fd, data, size, (off_t) reading->offset) : -1;
        if (count <= 0)
                return;

        FilePiece piece = { .content = cursor_make(data, (size_t) count, reading->offset),
                            .since_ns = since_ns,
                            .now_ns = clock_now_ns(CLOCK_MONOTONIC),
                            .clock_offset_ns = reading->target.clock_offsets.monotonic_ns,
                            .after_gap = TAKE_GENERIC(reading->after_gap, false),
                            .memo = &reading->memo,
                            .batch = &reading->batch };
        int64_t used = reading->format->parse(&piece);
        uint64_t end = reading->offset + (uint64_t) count;

        reading->read_bytes = (size_t) count;
        reading->mark_bytes = MIN((size_t) count, sizeof reading->mark);
        reading->mark_offset = end - reading->mark_bytes;
        memcpy(reading->mark, data + count - reading->mark_bytes, reading->mark_bytes);
        reading->damaged = used < 0;
        reading->offset += (uint64_t) MAX(used, 0);
        reading->behind = used > 0 && MAX(end, reading->offset) < reading->stamp.size_bytes;
}

static void step(FileReading *reading, int64_t since_ns) {
        reading->read_bytes = 0;
        reading->has_gap = false;
        locate(reading);
        if (reading->fd < 0) {
                reading->behind = false;
                return;
        }

        FileStamp now = read_stamp(reading->fd);
        if (was_rewritten(reading, &now))
                start_over(reading);
        reading->left_over &= now.modified_ns == reading->stamp.modified_ns;
        reading->stamp = now;
        reading->behind = false;
        if (reading->damaged || reading->offset >= now.size_bytes)
                return;

        if (reading->format->can_start_anywhere && now.size_bytes - reading->offset > MAX_BACKLOG_BYTES) {
                reading->offset = now.size_bytes - MAX_BACKLOG_BYTES / 2;
                reading->has_gap = reading->skipped = reading->after_gap = true;
        }
        read_piece(reading, since_ns);
}

void file_reading_step(FileReading *reading, int64_t since_ns) {
        step(reading, since_ns);
        if (reading->on_passing_mount)
                close_all(reading);
}

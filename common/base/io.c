#include "common/base/io.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>

#define READ_BYTES (16 * KIB)

int write_all(int fd, const void *data, size_t size) {
        for (size_t done = 0; done < size;) {
                ssize_t written = write(fd, (const uint8_t *) data + done, size - done);
                if (written >= 0)
                        done += (size_t) written;
                else if (errno == EAGAIN)
                        (void) poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
                else if (errno != EINTR)
                        return negative_errno();
        }
        return 0;
}

int read_all(int fd, size_t max_bytes, Buffer *buffer) {
        for (size_t total = 0; total <= max_bytes;) {
                uint8_t *room = buffer_reserve(buffer, READ_BYTES);
                if (!room)
                        return -ENOMEM;

                ssize_t got = read(fd, room, READ_BYTES);
                if (got == 0)
                        return 0;
                if (got < 0 && errno != EINTR)
                        return negative_errno();
                if (got > 0) {
                        buffer->size += (size_t) got;
                        total += (size_t) got;
                }
        }
        return -EFBIG;
}

int read_text_file(int dir_fd, const char *path, size_t max_bytes, char **ret_text) {
        _cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
        if (fd < 0)
                return negative_errno();

        _cleanup_(buffer_deinit) Buffer content = { 0 };
        int r = read_all(fd, max_bytes, &content);
        if (r < 0)
                return r;
        if (!buffer_text(&content))
                return -ENOMEM;
        *ret_text = (char *) TAKE_PTR(content.data);
        return 0;
}

int replace_file(const char *path, const void *data, size_t size) {
        char temporary[PATH_MAX];
        if (snprintf(temporary, sizeof temporary, "%s.new", path) >= (int) sizeof temporary)
                return -ENAMETOOLONG;

        _cleanup_close_ int fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
        int r = fd < 0 ? negative_errno() : write_all(fd, data, size);
        if (r >= 0 && (fdatasync(fd) < 0 || rename(temporary, path) < 0))
                r = negative_errno();
        if (r < 0) {
                (void) unlink(temporary);
                return r;
        }

        /* Else a power cut could undo the rename. A folder that may not be read cannot be synced. */
        _cleanup_close_ int folder_fd = open(dirname(temporary), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder_fd >= 0)
                (void) fsync(folder_fd);
        return 0;
}

/* Serves many small reads that lie close together with few system calls. It may block: for a worker thread.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* Zeroed but for the first two, it is ready for use. The descriptor stays the caller's. */
typedef struct FileWindow {
        int fd;
        size_t block_bytes; /* reads start and end at multiples of this */
        uint64_t offset;
        Buffer content;
} FileWindow;

void file_window_deinit(FileWindow *window);

/* Valid until the next read. It is short where the file ends or can't be read. */
Cursor file_window_read(FileWindow *window, uint64_t offset, size_t size);

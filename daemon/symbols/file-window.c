#include "daemon/symbols/file-window.h"

void file_window_deinit(FileWindow *window) {
        buffer_deinit(&window->content);
}

static void move_to(FileWindow *window, uint64_t offset, size_t size) {
        size_t lead = offset % window->block_bytes;
        size_t wanted = (lead + size + window->block_bytes - 1) / window->block_bytes * window->block_bytes;

        buffer_clear(&window->content);
        window->offset = offset - lead;
        uint8_t *room = buffer_reserve(&window->content, wanted);
        ssize_t count = room ? pread(window->fd, room, wanted, (off_t) window->offset) : 0;
        window->content.size = (size_t) MAX(count, 0);
}

Cursor file_window_read(FileWindow *window, uint64_t offset, size_t size) {
        if (offset < window->offset || offset - window->offset + size > window->content.size)
                move_to(window, offset, size);

        Cursor content = cursor_make(window->content.data, window->content.size, window->offset);
        cursor_seek(&content, offset - window->offset);
        Cursor part = cursor_split(&content, MIN(size, cursor_remaining(&content)));
        return cursor_make(part.data, part.size, offset);
}

#include "common/elf/string-window.h"

#include "common/elf/symbol-table.h"

#define MIN_TABLE_BYTES MIB
#define WINDOW_BYTES (128 * KIB)
/* A string that is out of order takes a read of its own. Once all reads come to this many times the table, it
 * is read whole. */
#define MAX_READ_FACTOR 32

struct StringWindow {
        ElfFile *file;
        Elf_Scn *section;
        uint64_t file_offset, size;
        uint64_t start, end; /* of what `bytes` holds */
        uint64_t stray_offset, read_bytes;
        uint8_t bytes[WINDOW_BYTES], stray[SYMBOL_MAX_NAME_BYTES];
};

StringWindow *string_window_new(ElfFile *file, Elf_Scn *section) {
        GElf_Shdr header;
        if (!section || !gelf_getshdr(section, &header) || header.sh_type != SHT_STRTAB ||
            header.sh_size < MIN_TABLE_BYTES)
                return NULL;

        StringWindow *window = calloc(1, sizeof *window);
        if (window) {
                window->file = file;
                window->section = section;
                window->file_offset = header.sh_offset;
                window->size = header.sh_size;
        }
        return window;
}

size_t string_window_table_bytes(const StringWindow *window) {
        return window->size;
}

/* Returns how much was read. */
static size_t read_piece(StringWindow *window, uint64_t offset, uint8_t *to, size_t room_bytes) {
        size_t size = MIN(room_bytes, window->size - offset);

        window->read_bytes += size;
        if (pread(window->file->fd, to, size, (off_t) (window->file_offset + offset)) == (ssize_t) size)
                return size;

        window->file->damaged = true;
        return 0;
}

Cursor string_window_at(StringWindow *window, uint64_t offset) {
        if (offset >= window->size)
                return cursor_make(NULL, 0, 0);

        if (window->read_bytes > MAX_READ_FACTOR * window->size) {
                Cursor whole = elf_data_cursor(elf_file_section_data(window->section), 0);
                window->file->damaged |= whole.size == 0;
                cursor_seek(&whole, offset);
                return whole;
        }

        /* The window follows two strings in a row that lie ahead of it. */
        bool is_far_ahead =
                offset > window->end + WINDOW_BYTES && offset - window->stray_offset > sizeof window->stray;
        if (offset < window->start || is_far_ahead) {
                window->stray_offset = offset;
                return cursor_make(window->stray,
                                   read_piece(window, offset, window->stray, sizeof window->stray), 0);
        }
        if (MIN(offset + SYMBOL_MAX_NAME_BYTES, window->size) > window->end) {
                window->start = offset;
                window->end = offset + read_piece(window, offset, window->bytes, sizeof window->bytes);
        }
        return cursor_make(window->bytes + (offset - window->start), window->end - offset, 0);
}

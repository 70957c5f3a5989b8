#include "common/elf/debug-file.h"

#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/paths.h"
#include "common/base/text.h"

/* Only a file with no build id is read whole, and this takes about a second. */
#define MAX_CHECKSUM_BYTES GIB

typedef struct Search {
        ElfFile *binary;
        const char *link_name; /* or NULL */
        uint32_t link_checksum;
        int root_fd; /* -1 for the host */
        DebugFile *result;
} Search;

void debug_file_deinit(DebugFile *debug) {
        elf_file_free(debug->file);
        free(debug->wanted);
        free(debug->rejected);
}

static void read_link(Search *search) {
        Cursor link = elf_data_cursor(
                elf_file_section_data(elf_file_find_section(search->binary, ".gnu_debuglink")), 0);
        const char *name = cursor_string(&link);

        cursor_skip(&link, -link.position % sizeof(uint32_t));
        search->link_checksum = cursor_u32(&link);
        if (!link.failed && name[0] && strlen(name) <= NAME_MAX && !strchr(name, '/'))
                search->link_name = name;
}

static bool has_checksum(const ElfFile *file, uint32_t expected) {
        bool mostly_holes = file->max_read_bytes < MIN(file->size_bytes, ELF_MAX_READ_BYTES);
        if (file->size_bytes > MAX_CHECKSUM_BYTES || mostly_holes)
                return false;

        uint32_t checksum = 0;
        for (uint64_t offset = 0; offset < file->size_bytes;) {
                uint8_t block[64 * KIB];
                ssize_t size = pread(file->fd, block, sizeof block, (off_t) offset);
                if (size <= 0)
                        return false;
                checksum = lzma_crc32(block, (size_t) size, checksum);
                offset += (size_t) size;
        }
        return checksum == expected;
}

static bool is_of_use(const Search *search, ElfFile *file) {
        const char *wanted_id = search->binary->layout.build_id, *id = file->layout.build_id;

        if (file->damaged || (!elf_file_find_section_of_type(file, SHT_SYMTAB) &&
                              !elf_file_find_section(file, ".debug_frame")))
                return false;
        return wanted_id[0] && id[0] ? streq(id, wanted_id)
                                     : search->link_name && has_checksum(file, search->link_checksum);
}

static bool is_same_file(int fd, int other_fd) {
        struct stat one, other;
        return fstat(fd, &one) == 0 && fstat(other_fd, &other) == 0 && one.st_dev == other.st_dev &&
               one.st_ino == other.st_ino;
}

static int remember(char **first, const char *path) {
        return *first || (*first = strdup(path)) ? 0 : -ENOMEM;
}

/* Returns 1 if it is the debug file. */
static _printf_(2, 3) int try_path(const Search *search, const char *format, ...) {
        DebugFile *result = search->result;
        char path[PATH_MAX];
        va_list arguments;

        va_start(arguments, format);
        int length = vsnprintf(path, sizeof path, format, arguments);
        va_end(arguments);
        if (length < 0 || (size_t) length >= sizeof path)
                return 0;

        _cleanup_close_ int path_fd = search->root_fd >= 0 ? open_in_root(search->root_fd, path, O_PATH)
                                                           : open(path, O_PATH | O_CLOEXEC);
        if (path_fd < 0)
                return remember(&result->wanted, path);
        if (is_same_file(path_fd, search->binary->fd))
                return 0;

        _cleanup_close_ int fd = reopen_plain_file(path_fd);
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        if (fd < 0 || elf_file_open(fd, &file) < 0 || !is_of_use(search, file))
                return remember(&result->rejected, path);

        result->file = TAKE_PTR(file);
        return 1;
}

static int try_all_paths(const Search *search, const char *path) {
        const char *id = search->binary->layout.build_id, *name = search->link_name;
        int folder = (int) (path_basename(path) - path), r = 0;

        if (id[0])
                r = try_path(search, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
        if (r != 0 || !name || path[0] != '/')
                return r;
        r = try_path(search, "%.*s%s", folder, path, name);
        if (r != 0)
                return r;
        r = try_path(search, "%.*s.debug/%s", folder, path, name);
        if (r != 0)
                return r;
        return try_path(search, DEBUG_FOLDER "%.*s%s", folder, path, name);
}

int debug_file_find(ElfFile *binary, int root_fd, const char *path, DebugFile *ret) {
        _cleanup_(debug_file_deinit) DebugFile result = { 0 };
        Search search = { .binary = binary, .root_fd = root_fd, .result = &result };
        int r = 0;

        read_link(&search);
        if (root_fd >= 0)
                r = try_all_paths(&search, path);
        search.root_fd = -1;
        if (r == 0)
                r = try_all_paths(&search, path);
        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(result);
        return 0;
}

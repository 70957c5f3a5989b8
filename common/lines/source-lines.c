#include "common/lines/source-lines.h"

#include <fcntl.h>

#include "common/base/paths.h"
#include "common/elf/go-symbols.h"
#include "common/lines/dwarf-lines.h"
#include "common/lines/go-lines.h"

typedef struct GoProgram {
        ElfFile *file;
        GoTable table;
} GoProgram;

static bool read_image(void *userdata, uint64_t address, void *destination, size_t size) {
        const ElfFile *file = ((GoProgram *) userdata)->file;

        ARRAY_FOREACH(segment, &file->segments) {
                uint64_t skipped = address - segment->p_vaddr;
                if (segment->p_type == PT_LOAD && skipped < segment->p_filesz)
                        return pread(file->fd, destination, size, (off_t) (segment->p_offset + skipped)) ==
                               (ssize_t) size;
        }
        return false;
}

static uint64_t read_module_word(void *userdata, size_t index) {
        GoProgram *program = userdata;
        return go_module_word(program->file, &program->table, index);
}

/* Returns 1 if it is a Go program. */
static int find_in_go_table(int fd, Targets *targets) {
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        int r = fd < 0 ? -EBADF : elf_file_open(fd, &file);
        if (r < 0)
                return r == -ENOMEM ? r : 0;

        GoProgram program = { .file = file };
        const GoImage image = { .read = read_image, .module_word = read_module_word, .userdata = &program };
        return go_table_find(file, &program.table) ? go_lines_find(&program.table, &image, targets) ?: 1 : 0;
}

static bool all_are_settled(const Targets *targets) {
        ARRAY_FOREACH(target, &targets->all)
                if (!target->is_settled)
                        return false;
        return true;
}

int source_lines_find(const SourceFiles *files, const SourceQuery *queries, size_t count,
                      SourceChainHandler handler, void *userdata) {
        _cleanup_(targets_deinit) Targets targets = { 0 };
        if (targets_init(&targets, queries, count) < 0)
                return -ENOMEM;

        int r = find_in_go_table(files->fd, &targets);
        if (r == 0 || (r > 0 && !all_are_settled(&targets)))
                r = dwarf_lines_find(files, &targets) ?: r;
        return r < 0 && r != -EFBIG ? r : targets_deliver(&targets, handler, userdata) ?: r;
}

int source_open_path(void *userdata, const char *path, const char *build_id) {
        _cleanup_close_ int path_fd = open(path, O_PATH | O_CLOEXEC);
        return path_fd < 0 ? negative_errno() : reopen_plain_file(path_fd);
}

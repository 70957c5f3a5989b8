#include "opener/probe.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/base/io.h"
#include "opener/allocator-functions.h"

#define UPROBE_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"
#define UPROBE_CONFIG_RETURN 1
#define MAX_NAME_BYTES 64

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

#define AS_ROW(name, call, may_probe_return) { name, sizeof(name) - 1, may_probe_return },
static const struct {
        const char *name;
        size_t length;
        bool may_probe_return;
} functions[] = { ALLOCATOR_FUNCTIONS(AS_ROW) };

int allocator_function_find(Bytes name) {
        static const char *const prefixes[] = { ALLOCATOR_PREFIXES };
        const uint8_t *version = name.size > 0 ? memchr(name.data, '@', name.size) : NULL;
        size_t size = version ? (size_t) (version - name.data) : name.size;

        FOREACH_ARRAY(prefix, prefixes, ELEMENTSOF(prefixes)) {
                size_t skipped = strlen(*prefix);
                if (size <= skipped || memcmp(name.data, *prefix, skipped) != 0)
                        continue;
                for (size_t row = 0; row < ELEMENTSOF(functions); row++)
                        if (functions[row].length == size - skipped &&
                            memcmp(functions[row].name, name.data + skipped, size - skipped) == 0)
                                return (int) row;
        }
        return -ENOENT;
}

/* A few reads of fixed sizes keep libelf out of the opener. */
static bool read_at(int fd, uint64_t offset, void *data, size_t size) {
        return offset <= INT64_MAX && pread(fd, data, size, (off_t) offset) == (ssize_t) size;
}

static bool read_section(int fd, const Elf64_Ehdr *file, uint32_t index, Elf64_Shdr *ret) {
        return index < file->e_shnum && read_at(fd, file->e_shoff + index * sizeof *ret, ret, sizeof *ret);
}

static int read_function(int fd, const Elf64_Shdr *names, const Elf64_Sym *symbol) {
        char name[MAX_NAME_BYTES] = { 0 };

        if (symbol->st_name >= names->sh_size ||
            !read_at(fd, names->sh_offset + symbol->st_name, name,
                     MIN(sizeof name - 1, names->sh_size - symbol->st_name)))
                return -ENOENT;
        return allocator_function_find(bytes_of_text(name));
}

/* From Linux 6.18 a probe on a long no-op becomes a system call in the process, which a seccomp filter may
 * not expect. And the push after an endbr64 needs no single step. Neither changes a register. */
static size_t measure_prelude(int fd, uint64_t offset) {
        size_t size = 0;
#ifdef __x86_64__
        static const struct {
                size_t size;
                uint8_t code[10];
        } idle[] = { { 4, { 0xf3, 0x0f, 0x1e, 0xfa } },
                     { 5, { 0x0f, 0x1f, 0x44 } },
                     { 5, { 0x0f, 0x1f, 0x44, 0x00, 0x08 } },
                     { 10, { 0x66, 0x2e, 0x0f, 0x1f, 0x84 } },
                     { 10, { 0x66, 0x66, 0x0f, 0x1f, 0x84 } } };
        uint8_t code[sizeof idle->code];

        FOREACH_ARRAY(instruction, idle, ELEMENTSOF(idle))
                if (read_at(fd, offset + size, code, instruction->size) &&
                    memcmp(code, instruction->code, instruction->size) == 0)
                        size += instruction->size;
#endif
        return size;
}

/* A push of a register, a jump or a call. */
static bool is_emulated(int fd, uint64_t offset) {
        uint8_t code[2];

        return OWN_MACHINE == EM_X86_64 && read_at(fd, offset, code, sizeof code) &&
               ((code[code[0] == 0x41] & 0xf8) == 0x50 || code[0] == 0xe8 || code[0] == 0xe9 ||
                code[0] == 0xeb);
}

int probe_place_find(int file_fd, ProbeSymbol symbol, ProbePlace *ret) {
        struct stat status;
        Elf64_Ehdr file;
        Elf64_Shdr table, names, code;
        Elf64_Sym entry;

        if (fstat(file_fd, &status) < 0 || !S_ISREG(status.st_mode) ||
            !read_at(file_fd, 0, &file, sizeof file) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
            file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_machine != OWN_MACHINE)
                return -EPROTO;
        if (!read_section(file_fd, &file, symbol.section, &table) ||
            (table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) ||
            symbol.index >= table.sh_size / sizeof entry ||
            !read_at(file_fd, table.sh_offset + symbol.index * sizeof entry, &entry, sizeof entry) ||
            ELF64_ST_TYPE(entry.st_info) != STT_FUNC)
                return -EPROTO;
        if (!read_section(file_fd, &file, entry.st_shndx, &code) || code.sh_type != SHT_PROGBITS ||
            !(code.sh_flags & SHF_EXECINSTR) || entry.st_value - code.sh_addr >= code.sh_size ||
            !read_section(file_fd, &file, table.sh_link, &names))
                return -EPROTO;

        int function = read_function(file_fd, &names, &entry);
        uint64_t offset = code.sh_offset + (entry.st_value - code.sh_addr);
        if (function < 0 || offset >= (uint64_t) status.st_size)
                return -EPROTO;

        size_t prelude_bytes = measure_prelude(file_fd, offset);
        if (prelude_bytes < MIN(entry.st_size, (uint64_t) status.st_size - offset))
                offset += prelude_bytes;
        *ret = (ProbePlace){ .file_offset = offset,
                             .is_emulated = is_emulated(file_fd, offset),
                             .function = (unsigned) function,
                             .may_probe_return = functions[function].may_probe_return };
        return 0;
}

int probe_open(int file_fd, ProbeSymbol symbol, bool on_return, int32_t pid) {
        _cleanup_free_ char *type = NULL;
        ProbePlace place;
        char path[32];

        if (pid <= 0 || probe_place_find(file_fd, symbol, &place) < 0 ||
            (on_return && !place.may_probe_return))
                return -EPROTO;
        int r = read_text_file(AT_FDCWD, UPROBE_TYPE_PATH, KIB, &type);
        if (r < 0)
                return r == -ENOENT ? -EOPNOTSUPP : r;

        /* Never inherited: the kernel would look for the path in the memory of the process that forks. */
        (void) snprintf(path, sizeof path, "/proc/self/fd/%d", file_fd);
        struct perf_event_attr attributes = { .type = (uint32_t) strtoul(type, NULL, 10),
                                              .size = sizeof attributes,
                                              .config = on_return ? UPROBE_CONFIG_RETURN : 0,
                                              .uprobe_path = (uintptr_t) path,
                                              .probe_offset = place.file_offset };
        int fd = (int) syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
        return fd < 0 ? negative_errno() : fd;
}

#include "common/elf/vdso.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "common/base/io.h"
#include "common/elf/elf-tables.h"
#include "common/elf/function-index.h"

#define X86_ENDBR64 0xfa1e0ff3
#define X86_JUMP 0xe9
#define X86_SHORT_JUMP 0xeb
#define MAX_JUMP_BYTES 9

int vdso_copy_to_file(void) {
        const Elf64_Ehdr *image = (const void *) getauxval(AT_SYSINFO_EHDR);
        if (!image)
                return -ENOENT;

        _cleanup_close_ int fd = memfd_create("vdso", MFD_CLOEXEC);
        if (fd < 0)
                return negative_errno();

        /* The section headers come last. */
        int r = write_all(fd, image, image->e_shoff + (size_t) image->e_shnum * image->e_shentsize);
        return r < 0 ? r : TAKE_FD(fd);
}

/* 0 unless the code is one jump and no more. */
static uint64_t jump_target(Cursor code) {
        Cursor ahead = code;
        if (cursor_u32(&ahead) == X86_ENDBR64)
                code = ahead;

        uint8_t operation = cursor_u8(&code);
        int64_t distance = operation == X86_JUMP ? (int32_t) cursor_u32(&code) : (int8_t) cursor_u8(&code);
        if ((operation != X86_JUMP && operation != X86_SHORT_JUMP) || code.failed ||
            cursor_remaining(&code) > 0)
                return 0;
        return cursor_offset(&code) + (uint64_t) distance;
}

int vdso_add_jump_targets(ElfFile *file, CodeSymbolTable *table) {
        _cleanup_(elf_symbols_deinit) ElfSymbols symbols = elf_dynamic_symbols(file, true);
        const FunctionIndex functions = function_index_of(file);
        GElf_Sym symbol;
        int r = 0;

        for (size_t i = 0; r >= 0 && elf_symbols_get(&symbols, i, &symbol); i++) {
                if (file->header.e_machine != EM_X86_64 || symbol.st_size > MAX_JUMP_BYTES)
                        continue;

                const Elf_Data *code = elf_file_data_at(file, symbol.st_value, symbol.st_size, ELF_T_BYTE);
                uint64_t target = jump_target(elf_data_cursor(code, symbol.st_value));
                r = symbol_table_add(table, target, function_index_size_at(&functions, target),
                                     elf_symbols_name(&symbols, &symbol), SYMBOL_RANK_LOCAL);
        }
        return r;
}

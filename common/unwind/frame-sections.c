#include "common/unwind/frame-sections.h"

#include <endian.h>
#include <zlib.h>
#include <zstd.h>

#include "common/base/quota.h"
#include "common/unwind/cfi.h"

#define MAX_UNPACKED_BYTES (64 * MIB)
/* Real tables shrink to about a quarter. */
#define MAX_PACKING_RATIO 64
#define COMPRESSION_ZSTD 2 /* ELFCOMPRESS_ZSTD, which is newer than some elf.h */

static bool is_64_bit(const ElfFile *file) {
        return file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

/* The segment is what the program's own unwinder goes by, and outlasts the section headers. */
static uint64_t address_from_segment(ElfFile *file) {
        const GElf_Phdr *segment = elf_file_find_segment(file, PT_GNU_EH_FRAME);
        if (!segment)
                return 0;

        Cursor header = elf_file_cursor_at(file, segment->p_vaddr, 4 + sizeof(uint64_t));
        uint8_t version = cursor_u8(&header), encoding = cursor_u8(&header);
        cursor_skip(&header, 2); /* the encodings of its search table */
        uint64_t address = cfi_read_pointer(&header, encoding, is_64_bit(file));
        return version == 1 && !header.failed ? address : 0;
}

Cursor frame_sections_eh_frame(ElfFile *file) {
        Elf_Scn *section = elf_file_find_section(file, ".eh_frame");
        GElf_Shdr header;

        if (section && gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS)
                return elf_file_cursor_at(file, header.sh_addr, header.sh_size);

        uint64_t address = address_from_segment(file);
        return address != 0 ? elf_file_cursor_at(file, address, UINT64_MAX) : elf_data_cursor(NULL, 0);
}

static Elf_Scn *find_debug_frame(ElfFile *file) {
        return file ? elf_file_find_section(file, ".debug_frame")
                               ?: elf_file_find_section(file, ".zdebug_frame")
                    : NULL;
}

Cursor frame_sections_stored_debug_frame(ElfFile *file) {
        return elf_data_cursor(elf_file_section_data(find_debug_frame(file)), 0);
}

static Cursor unpack(Cursor *stored, uint32_t method, uint64_t size, void **ret_memory) {
        Bytes packed = cursor_bytes(stored, cursor_remaining(stored));
        _cleanup_free_ void *memory = NULL;
        uLongf unpacked = size;

        if (size == 0 || size > MIN(MAX_UNPACKED_BYTES, MAX_PACKING_RATIO * packed.size) ||
            !quota_take(size) || !(memory = malloc(size)))
                return elf_data_cursor(NULL, 0);
        if (method == COMPRESSION_ZSTD)
                unpacked = ZSTD_decompress(memory, size, packed.data, packed.size);
        else if (method != ELFCOMPRESS_ZLIB ||
                 uncompress(memory, &unpacked, packed.data, packed.size) != Z_OK)
                unpacked = 0;
        if (unpacked != size)
                return elf_data_cursor(NULL, 0);

        *ret_memory = TAKE_PTR(memory);
        return cursor_make(*ret_memory, size, 0);
}

Cursor frame_sections_debug_frame(ElfFile *file, void **ret_memory) {
        Elf_Scn *section = find_debug_frame(file);
        Cursor stored = elf_data_cursor(elf_file_section_data(section), 0), rest = stored;
        GElf_Shdr header;

        if (section && gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED) {
                uint32_t method = cursor_u32(&rest);
                cursor_skip(&rest, is_64_bit(file) ? sizeof(uint32_t) : 0);
                uint64_t size = is_64_bit(file) ? cursor_u64(&rest) : cursor_u32(&rest);
                cursor_seek(&rest, is_64_bit(file) ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr));
                return unpack(&rest, method, size, ret_memory);
        }
        if (bytes_equal_text(cursor_bytes(&rest, strlen("ZLIB")), "ZLIB")) {
                uint64_t size = be64toh(cursor_u64(&rest));
                return unpack(&rest, ELFCOMPRESS_ZLIB, size, ret_memory);
        }
        return stored;
}

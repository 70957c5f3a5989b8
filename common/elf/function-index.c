#include "common/elf/function-index.h"

/* Version 1; a 4-byte pointer to .eh_frame; a 4-byte count; entries of 4-byte offsets from the header. */
#define USUAL_HEADER 0x3b031b01
#define ENTRY_BYTES 8

typedef struct Entry {
        uint64_t start, description;
} Entry;

static uint64_t read_offset(Cursor *cursor, uint64_t base) {
        return base + (uint64_t) (int32_t) cursor_u32(cursor);
}

FunctionIndex function_index_of(ElfFile *file) {
        FunctionIndex index = { .table = cursor_make(NULL, 0, 0),
                                .frames = elf_file_find_section(file, ".eh_frame"),
                                .fd = file->fd };
        const GElf_Phdr *segment = elf_file_find_segment(file, PT_GNU_EH_FRAME);
        if (!segment)
                return index;

        index.base = segment->p_vaddr;
        Cursor header = elf_file_cursor_at(file, index.base, segment->p_filesz);
        if (cursor_u32(&header) == USUAL_HEADER) {
                index.frames_address = read_offset(&header, cursor_offset(&header));
                uint64_t count = cursor_u32(&header);
                index.table = cursor_split(&header, count * ENTRY_BYTES);
        }
        return index;
}

static Entry entry_at(const FunctionIndex *index, size_t position) {
        Cursor table = index->table;
        cursor_seek(&table, position * ENTRY_BYTES);

        Entry entry = { .start = read_offset(&table, index->base) };
        entry.description = read_offset(&table, index->base);
        return table.failed ? (Entry){ .start = UINT64_MAX } : entry;
}

static size_t count_at_or_below(const FunctionIndex *index, uint64_t address) {
        size_t low = 0, high = index->table.size / ENTRY_BYTES;
        while (low < high) {
                size_t middle = low + (high - low) / 2;
                if (entry_at(index, middle).start <= address)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

uint64_t function_index_size_at(const FunctionIndex *index, uint64_t address) {
        size_t count = count_at_or_below(index, address);
        Entry entry = entry_at(index, count > 0 ? count - 1 : 0);
        if (entry.start != address)
                return 0;

        /* After a length and a link comes the start. If that reads right, the size is 4 bytes too. */
        uint32_t words[4];
        GElf_Shdr header;
        uint64_t offset = entry.description - index->frames_address;
        if (!index->frames || !gelf_getshdr(index->frames, &header) || header.sh_type == SHT_NOBITS ||
            offset >= header.sh_size || header.sh_size - offset < sizeof words ||
            pread(index->fd, words, sizeof words, (off_t) (header.sh_offset + offset)) != sizeof words)
                return 0;

        Cursor description = cursor_make(words, sizeof words, entry.description);
        cursor_skip(&description, 2 * sizeof(uint32_t));
        return read_offset(&description, cursor_offset(&description)) == address ? cursor_u32(&description)
                                                                                 : 0;
}

uint64_t function_index_next_start(const FunctionIndex *index, uint64_t address) {
        return entry_at(index, count_at_or_below(index, address)).start;
}

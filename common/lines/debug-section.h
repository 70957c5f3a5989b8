/* One section of DWARF, in as little memory as its use allows. A plain one is mapped. A compressed one is
 * unpacked as it is read, and only held whole if it is not read in order. A zeroed section is empty. */
#pragma once

#include "common/base/buffer.h"
#include "common/elf/elf-file.h"

typedef struct Unpacker Unpacker;

typedef struct DebugSection {
        uint64_t size;
        const uint8_t *data; /* NULL while it is packed */
        void *mapping;
        size_t mapped_bytes;
        Unpacker *unpacker;
        uint64_t *room_bytes; /* what all sections together may still unpack */
} DebugSection;

/* `name` comes without its dot. An absent or damaged section is empty. The file must outlive it. */
int debug_section_init(DebugSection *section, ElfFile *file, const char *name, uint64_t *room_bytes);
void debug_section_deinit(DebugSection *section);

/* Makes `data` valid. Like all below, it returns -EFBIG for lack of room and -EBADMSG for damage. */
int debug_section_load(DebugSection *section);

/* Where the unit or table ends that starts there with its length. */
int debug_section_unit_end(DebugSection *section, uint64_t offset, uint64_t *ret_end);

/* All of that unit. It lies in the section or in `copy`. */
int debug_section_unit(DebugSection *section, uint64_t offset, Buffer *copy, Bytes *ret);

/* Takes the pages that were touched out of the resident set. Pointers stay valid. */
void debug_section_forget_pages(const DebugSection *section);

/* Splits off what follows a length, which also tells whether offsets have 4 bytes or 8. */
static inline Cursor dwarf_cursor_unit(Cursor *cursor, size_t *ret_offset_bytes) {
        uint32_t length = cursor_u32(cursor);
        *ret_offset_bytes = length == UINT32_MAX ? 8 : 4;
        return cursor_split(cursor, length == UINT32_MAX ? cursor_u64(cursor) : length);
}

static inline uint64_t dwarf_cursor_word(Cursor *cursor, size_t size) {
        return size == sizeof(uint32_t) ? cursor_u32(cursor) : cursor_u64(cursor);
}

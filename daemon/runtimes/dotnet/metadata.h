/* The streams and tables of ECMA-335, in which both an assembly and a portable PDB lie. They are untrusted:
 * what is absent or damaged comes as an empty cursor. */
#pragma once

#include "common/base/cursor.h"

#define METADATA_TABLE_COUNT 64

typedef struct MetadataTables {
        Cursor rest; /* the tables, one after the other */
        uint32_t rows[METADATA_TABLE_COUNT];
        unsigned string_bytes, guid_bytes, blob_bytes; /* of an index into each heap */
} MetadataTables;

Cursor metadata_find_stream(Cursor metadata, const char *name);
MetadataTables metadata_find_tables(Cursor metadata);

/* Of an index into tables of at most that many rows, which spends some bits on saying which table. */
static inline unsigned metadata_index_bytes(uint32_t rows, unsigned tag_bits) {
        return rows < 1U << (16 - tag_bits) ? 2 : 4;
}

static inline uint32_t metadata_read_index(Cursor *row, unsigned size) {
        return size == 2 ? cursor_u16(row) : cursor_u32(row);
}

/* Reads DWARF call frame information: .eh_frame and .debug_frame. */
#pragma once

#include "common/unwind/table-builder.h"

typedef struct CfiSection {
        Cursor content; /* its origin is its address */
        bool is_eh_frame;
        bool is_64_bit;
} CfiSection;

/* Adds to the current layer. A damaged entry is left out. */
void cfi_add_rules(const CfiSection *section, TableBuilder *builder);

/* The function that is described right after the one at `start`. */
bool cfi_find_next_function(const CfiSection *section, uint64_t start, uint64_t *ret_start,
                            uint64_t *ret_size);

/* Reads a pointer in one of the DW_EH_PE encodings; one that needs a running program fails the cursor. */
uint64_t cfi_read_pointer(Cursor *cursor, uint8_t encoding, bool is_64_bit);

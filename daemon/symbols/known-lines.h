/* The lines that are known of one file's addresses. A zeroed table is empty. */
#pragma once

#include "common/base/id-map.h"
#include "common/base/interner.h"
#include "common/lines/source-lines.h"

/* Innermost first. The last frame's function is empty: it is the address's symbol. */
typedef struct LineChain {
        SourceFrame frames[SOURCE_MAX_FRAMES];
        size_t count; /* 0 for an address that has no lines */
} LineChain;

typedef struct KnownFrame {
        uint32_t function, file; /* texts */
        uint32_t line;
} KnownFrame;

typedef struct KnownLines {
        Interner texts;
        ARRAY(KnownFrame) frames;
        IdMap chains; /* by address: the first frame + 1 in the upper half, and their number */
} KnownLines;

void known_lines_deinit(KnownLines *table);

/* An address keeps the first chain that it is given. */
int known_lines_put(KnownLines *table, uint64_t address, const LineChain *chain);

/* Returns false if the address is not known. The texts are valid until the next put. */
bool known_lines_get(const KnownLines *table, uint64_t address, LineChain *ret);

size_t known_lines_memory_bytes(const KnownLines *table);

/* The frames of a LINES_CHAIN reply, into which the texts point. Returns false if they make no sense. */
bool line_chain_read(Cursor *reply, LineChain *ret);

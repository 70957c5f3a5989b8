/* A perf map is the symbol table of generated code: a line `START SIZE NAME` for each piece, in hex. */
#pragma once

#include "common/base/cursor.h"

typedef struct PerfMapEntry {
        uint64_t start, size_bytes; /* their sum does not wrap */
        Bytes name;                 /* a part of the line, never empty */
} PerfMapEntry;

/* The line comes without its line feed. Returns false if it has another shape. */
bool perf_map_parse_line(Bytes line, PerfMapEntry *ret);

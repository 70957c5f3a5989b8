/* babeltrace2 tells neither the file nor the offset at which it fails. They are found by having it read parts
 * of the traces. */
#pragma once

#include "convert/lttng/protocol.h"

/* A file in the working directory. Its number is its place among all that were received. */
typedef struct TraceFile {
        uint32_t trace;
        bool is_metadata;
} TraceFile;

typedef struct TracePath {
        char text[32];
} TracePath;

TracePath trace_file_path(const TraceFile *file, size_t number);

typedef struct Damage {
        uint32_t file;   /* LTTNG_NO_FILE if each is sound by itself, or time ran out */
        uint64_t offset; /* the packets before it are sound; 0 in metadata */
} Damage;

Damage damage_find(const TraceFile *files, size_t count);

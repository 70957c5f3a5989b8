/* Gives the native addresses of one chunk their source lines and inlined functions: at once if those are
 * known, else when they have been looked up. */
#pragma once

#include "common/nettrace/stack-codec.h"
#include "daemon/symbols/line-finder.h"

typedef struct ChunkLines ChunkLines;

/* An address whose mapping and symbol the chunk has been told. */
typedef struct NativeAddress {
        const UniversalMapping *mapping;
        const char *path;
        MappedFile *file; /* that has lines */
        uint32_t tid;
        uint64_t address, link_address;
} NativeAddress;

/* All three must outlive it. */
int chunk_lines_new(NettraceWriter *writer, StackEncoder *stacks, LineFinder *finder, ChunkLines **ret);
void chunk_lines_free(ChunkLines *lines);

/* For each new mapping of a file that has lines, if its metadata tells the build. Equal ones share lines. */
int chunk_lines_add_mapping(ChunkLines *lines, const UniversalMapping *mapping);

/* Returns 1 the first time, and chunk_lines_add() is then to be called. */
int chunk_lines_is_new(ChunkLines *lines, const NativeAddress *at);
int chunk_lines_add(ChunkLines *lines, const NettraceOrigin *origin, const NativeAddress *at,
                    const char *function);

/* Writes the lines that have come, but not much over `max_bytes` of them. */
int chunk_lines_add_late(ChunkLines *lines, size_t max_bytes);

/* The time of the first sample whose lines were given up, or that lies before `due_ns` and still waits for
 * them; else INT64_MAX. */
int64_t chunk_lines_lacking_since(const ChunkLines *lines, int64_t due_ns);

/* How many addresses wait for theirs. */
size_t chunk_lines_count_awaited(const ChunkLines *lines);

/* The mappings and symbols that a chunk has been told. It writes each the first time that a frame needs it.
 */
#pragma once

#include "daemon/chunks/chunk-encoder.h"

typedef struct ChunkNames ChunkNames;

/* Whose frames are being described. */
typedef struct Subject {
        const UnwoundSample *sample;
        uint64_t announcement; /* the process event that its mappings follow */
        NettraceOrigin origin;
} Subject;

int chunk_names_new(NettraceWriter *writer, StackEncoder *stacks, Namers namers, ChunkNames **ret);
void chunk_names_free(ChunkNames *names);

/* Gives the stack as NetTrace has it, in `origin`. It is valid until the next call. */
int chunk_names_encode_stack(ChunkNames *names, const Subject *subject, NettraceOrigin *origin);
void chunk_names_forget_process(ChunkNames *names, uint32_t pid);
int chunk_names_add_late(ChunkNames *names, size_t max_bytes);
bool chunk_names_await_lines(const ChunkNames *names);
/* See chunk_lines_lacking_since(). */
int64_t chunk_names_lack_lines_since(const ChunkNames *names, int64_t due_ns);

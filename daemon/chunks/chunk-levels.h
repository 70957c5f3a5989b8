/* The resident memory that each process and cgroup has now. A chunk needs no other, so each is told all of it
 * as it begins, in one event for all the processes of a holder, and then only what changes. Zeroed, it is
 * empty. */
#pragma once

#include "daemon/chunks/chunk-summary.h"

/* Any of these may be NULL. */
typedef struct LevelOutlets {
        NettraceWriter *writer;
        ChunkSummary *summary, *hour;
} LevelOutlets;

typedef struct ResidentLevel {
        uint64_t subject; /* any number that stays with the process or the cgroup */
        uint32_t pid;     /* 0 for a cgroup */
        Holder holder;
        uint64_t bytes; /* 0 once it is gone */
} ResidentLevel;

typedef struct ChunkLevels {
        Interner holders;
        ARRAY(uint64_t) sums; /* by holder */
        IdMap by_subject;
} ChunkLevels;

void chunk_levels_deinit(ChunkLevels *levels);

/* For a new chunk. It writes an event even if nobody holds anything, which tells that from a gap. */
int chunk_levels_begin(ChunkLevels *levels, LevelOutlets outlets, int64_t time_ns);

/* Returns 1 if that is news. */
int chunk_levels_set(ChunkLevels *levels, LevelOutlets outlets, int64_t time_ns, const ResidentLevel *level);

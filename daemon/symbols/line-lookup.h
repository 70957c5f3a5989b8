/* Has one nettraced-lines look up a batch of one file's addresses, and holds it to the daemon's limits. */
#pragma once

#include "common/base/error.h"
#include "daemon/symbols/known-lines.h"
#include "daemon/symbols/mapped-file.h"

/* What all lookups share. */
typedef struct LineLimits {
        MemoryBudget *budget;
        _Atomic int64_t cpu_ns, max_cpu_ns; /* running totals */
        atomic_size_t resident_bytes;
        atomic_bool is_stopping;
} LineLimits;

/* A zeroed batch is empty. */
typedef struct LineBatch {
        ARRAY(uint64_t) addresses;
        Buffer queries; /* as a request has them */
} LineBatch;

int line_batch_add(LineBatch *batch, uint64_t address, const char *symbol);
void line_batch_deinit(LineBatch *batch);

/* The caller sets the first four, and owns all. */
typedef struct LineLookup {
        LineLimits *limits;
        FileLoan file;
        LineBatch batch;
        size_t max_found_bytes;

        KnownLines found; /* also after a failure */
        int64_t cpu_ns;
} LineLookup;

/* Slow: for a worker thread. The error is a clause on why some lines are missing. */
int line_lookup_run(LineLookup *lookup, Error *error);

/* What the .NET runtime tells of its thread pool: two of its counters, and that it found the pool starved. */
#pragma once

#include "common/base/cursor.h"

typedef enum DotnetPoolCounter {
        DOTNET_POOL_QUEUE,
        DOTNET_POOL_THREADS,
        DOTNET_POOL_COUNTER_COUNT,
} DotnetPoolCounter;

typedef struct DotnetPoolReading {
        DotnetPoolCounter counter;
        uint64_t value;
        uint64_t lasts_ns; /* unless another comes: a few of the counters' intervals */
} DotnetPoolReading;

/* The id of such an event differs from one process to the next. */
bool dotnet_is_counter(const char *provider, const char *event_name);

/* Returns false for any other counter, and for a payload that is incomplete or impossible. */
bool dotnet_read_pool_counter(Cursor payload, DotnetPoolReading *ret);

bool dotnet_is_pool_adjustment(const char *provider, uint32_t id);

/* Whether that adjustment added a thread because queued work had not moved. */
bool dotnet_adjusts_for_starvation(Cursor payload);

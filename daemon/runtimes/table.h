/* The runtimes that the daemon knows. A test daemon links a table of its own, with one more row. */
#pragma once

#include "daemon/runtimes/source.h"

extern const Runtime dotnet_runtime, jitdump_runtime, perf_map_runtime, dotnet_events_runtime, go_runtime;
extern const Runtime python_runtime, ruby_runtime, php_runtime, hotspot_runtime, v8_runtime;
extern const Runtime dotnet_allocations_runtime, dotnet_thread_pool_runtime;

/* Where several name an address or claim a binary, the first one wins. */
#define RUNTIME_ROWS                                                                              \
        &dotnet_runtime, &hotspot_runtime, &v8_runtime, &jitdump_runtime, &perf_map_runtime,      \
                &dotnet_events_runtime, &dotnet_allocations_runtime, &dotnet_thread_pool_runtime, \
                &go_runtime, &python_runtime, &ruby_runtime, &php_runtime

extern const Runtime *const runtime_table[];
extern const size_t runtime_count;

/* The runtimes that the daemon knows. A test daemon links a table of its own, with one more row. */
#pragma once

#include "daemon/runtimes/source.h"

extern const SourceKind dotnet_source, jitdump_source, perf_map_source, dotnet_events_source, go_source;

/* Where several name an address or claim a binary, the first one wins. */
#define RUNTIME_ROWS &dotnet_source, &jitdump_source, &perf_map_source, &dotnet_events_source, &go_source

extern const SourceKind *const runtime_table[];
extern const size_t runtime_count;

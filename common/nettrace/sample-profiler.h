/* The .NET runtime's sample event, the only kind that `dotnet-trace convert` reads. */
#pragma once

#include "common/nettrace/writer.h"

#define SAMPLE_PROFILER_PROVIDER "Microsoft-DotNETCore-SampleProfiler"
#define SAMPLE_PROFILER_EVENT_ID 0

/* dotnet-trace charges a sample the time until its thread's next one, under the leaf named here. */
typedef enum SampleProfilerType {
        SAMPLE_PROFILER_EXTERNAL = 1, /* UNMANAGED_CODE_TIME */
        SAMPLE_PROFILER_MANAGED = 2,  /* CPU_TIME */
} SampleProfilerType;

int sample_profiler_write(NettraceWriter *writer, const NettraceOrigin *origin, SampleProfilerType type);

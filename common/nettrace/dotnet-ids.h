/* The .NET runtime's providers, and its events that tell of code, pauses, allocations and the thread pool. */
#pragma once

#define DOTNET_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define DOTNET_RUNDOWN_PROVIDER DOTNET_PROVIDER "Rundown"
#define DOTNET_COUNTERS_PROVIDER "System.Runtime"

/* Event ids. */
enum {
        DOTNET_GC_RESTART_STOP = 3,
        DOTNET_GC_SUSPEND_START = 9,
        DOTNET_ALLOCATION_TICK = 10,
        DOTNET_POOL_ADJUSTMENT = 55,
        DOTNET_METHOD_LOAD = 143,
        DOTNET_METHOD_UNLOAD = 144,
        DOTNET_MODULE_LOAD = 152,
        DOTNET_MODULE_UNLOAD = 153,
        DOTNET_READY_TO_RUN_ENTRY = 159,
        DOTNET_IL_MAP = 190,
        DOTNET_ALLOCATION_SAMPLED = 303,
        DOTNET_RUNDOWN_METHOD = 144,
        DOTNET_RUNDOWN_IL_MAP = 150,
        DOTNET_RUNDOWN_MODULE = 154,
};

/* Why threads are suspended. */
enum {
        DOTNET_SUSPEND_FOR_GC = 1,
        DOTNET_SUSPEND_FOR_GC_PREPARATION = 6,
};

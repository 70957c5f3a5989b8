/* The .NET runtime's providers, and its events that tell of code and of pauses. */
#pragma once

#define DOTNET_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define DOTNET_RUNDOWN_PROVIDER DOTNET_PROVIDER "Rundown"

/* Event ids. */
enum {
        DOTNET_GC_RESTART_STOP = 3,
        DOTNET_GC_SUSPEND_START = 9,
        DOTNET_METHOD_LOAD = 143,
        DOTNET_METHOD_UNLOAD = 144,
        DOTNET_MODULE_LOAD = 152,
        DOTNET_MODULE_UNLOAD = 153,
        DOTNET_READY_TO_RUN_ENTRY = 159,
        DOTNET_IL_MAP = 190,
        DOTNET_RUNDOWN_METHOD = 144,
        DOTNET_RUNDOWN_IL_MAP = 150,
        DOTNET_RUNDOWN_MODULE = 154,
};

/* Why threads are suspended. */
enum {
        DOTNET_SUSPEND_FOR_GC = 1,
        DOTNET_SUSPEND_FOR_GC_PREPARATION = 6,
};

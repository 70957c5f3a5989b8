/* Turns the events of a .NET runtime into the names of its methods. */
#pragma once

#include "common/base/interner.h"
#include "common/nettrace/dotnet-ids.h"
#include "common/nettrace/v4-reader.h"
#include "daemon/runtimes/dotnet/frames.h"
#include "daemon/runtimes/dotnet/lines.h"

#define DOTNET_PRECOMPILED_TIER "PreJIT"

/* Zeroed but for `names`, it is ready for use. */
typedef struct DotnetMethods {
        CodeMap *names;
        DotnetFrames frames;
        DotnetLines lines;
        CodeMap images; /* the mapped assemblies */
        CodeMap heaps;  /* the executable memory that no file holds */
        Interner assemblies;
        IdMap assembly_of_module, assembly_of_type; /* an id + 1 */
        Buffer waiting;          /* methods whose module is still to come, as it does in a rundown */
        int64_t clock_offset_ns; /* of the runtime's time namespace */
        bool rundown_ended;
        /* Of a precompiled method that runs from a heap, no file tells the size or the rules. */
        bool has_precompiled_in_heap, lacks_sizes;
} DotnetMethods;

void dotnet_methods_deinit(DotnetMethods *methods);

/* A part of the path. */
Bytes dotnet_assembly_of_path(const char *path);

void dotnet_methods_add_image(DotnetMethods *methods, uint64_t start, uint64_t end, const char *path);

/* Events that are of no use, or damaged, change nothing. */
void dotnet_methods_add_event(DotnetMethods *methods, const NettraceV4Event *event, int64_t now_ns);

void dotnet_methods_begin_rundown(DotnetMethods *methods);

/* Names the methods that wait, even those whose module never came. */
void dotnet_methods_end_rundown(DotnetMethods *methods);

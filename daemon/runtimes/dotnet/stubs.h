/* Reads the P/Invoke stubs of a process's ReadyToRun images, on workers, and only of those that samples show
 * to have code with no name. A zeroed list is empty. */
#pragma once

#include "daemon/runtimes/source.h"

typedef struct UnreadImage {
        LiveMapping mapping; /* without its source */
        char *path;
} UnreadImage;

typedef struct DotnetStubs {
        ARRAY(UnreadImage) unread;
        size_t job_count;
        int64_t deadline_ns; /* for the jobs */
} DotnetStubs;

/* By the mapping, since a deploy may have put another file at its path. May block. */
int dotnet_open_image(uint32_t pid, uint32_t tid, const LiveMapping *mapping);

void dotnet_stubs_deinit(DotnetStubs *stubs);
void dotnet_stubs_add_image(DotnetStubs *stubs, const LiveMapping *mapping);

/* The list must be part of the source, which gets the names. */
void dotnet_stubs_read_at(DotnetStubs *stubs, RuntimeSource *source, uint64_t address);

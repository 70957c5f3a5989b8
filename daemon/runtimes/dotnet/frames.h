/* The unwind rules of the methods that one .NET process has compiled. They are read from its memory, on a
 * worker, as soon as the runtime tells of each method: by the time of a sample, the process may be gone. A
 * zeroed set is empty. */
#pragma once

#include "daemon/runtimes/dotnet/managed-rows.h"
#include "daemon/runtimes/source.h"

typedef struct CompiledMethod {
        uint64_t id; /* the address of the runtime's description of it */
        Code code;
} CompiledMethod;

typedef ARRAY(CompiledMethod) CompiledMethods;

typedef struct RecentRow {
        uint64_t address;
        ManagedRow row;
} RecentRow;

typedef struct DotnetFrames {
        CodeMap rows;
        CompiledMethods unread;
        int64_t deadline_ns; /* for the job that is under way; or 0 */
        bool is_incomplete;  /* a method found no room */
        RecentRow *recent;
        uint64_t recent_version;
} DotnetFrames;

void dotnet_frames_deinit(DotnetFrames *frames);

void dotnet_frames_add(DotnetFrames *frames, const CompiledMethod *method);

/* Starts on the methods that are unread. The set must be part of the source. */
void dotnet_frames_read(DotnetFrames *frames, RuntimeSource *source);

/* Returns -ENOENT if no method is there, and -ENODATA if one is or may be, but its rule is not known. */
int dotnet_frames_find(DotnetFrames *frames, uint64_t address, int64_t time_ns, FrameRule *ret);

/* Packs each method with its rows; one that can't be read has none. `memory_fd` is a file whose offsets are
 * the process's addresses. May block. */
void dotnet_frames_pack(int memory_fd, const CompiledMethods *methods, Buffer *batch);

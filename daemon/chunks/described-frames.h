/* A shortcut past the addresses that a chunk can already name. Each process's are kept together since, among
 * thousands, every look into one big table would miss the CPU's caches. A zeroed set is empty. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/process/process-table.h"

typedef struct DescribedFrames {
        IdMap by_pid;
        size_t count; /* of addresses and processes */
} DescribedFrames;

void described_frames_deinit(DescribedFrames *frames);

/* The process's map from addresses to marks, which is emptied when its announcement or its mappings change.
 * NULL if memory ran out. */
IdMap *described_frames_of(DescribedFrames *frames, const LiveProcess *process, uint64_t announcement);

/* `mark` is not 0. */
int described_frames_mark(DescribedFrames *frames, IdMap *marks, uint64_t address, uint64_t mark);

void described_frames_forget(DescribedFrames *frames, uint32_t pid);

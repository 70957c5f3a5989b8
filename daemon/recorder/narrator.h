/* Tells the debug log of the records that pass through the pipeline. Call it only for a process that
 * debug_log_follows(). A zeroed narrator is ready. */
#pragma once

#include "daemon/base/debug-log.h"
#include "daemon/chunks/chunk-encoder.h"

typedef struct Narrator {
        IdMap told_files; /* a process's mapping → what was last said of its file */
} Narrator;

void narrator_deinit(Narrator *narrator);

/* Before the process table takes parts of it. It says nothing of a sample. */
void narrate_record(const CapturedRecord *record);

/* One that the chunker has been given. */
void narrate_sample(Narrator *narrator, const UnwoundSample *sample, bool was_hurried);

/* Decides when to look for copies of code in a process, and makes each a mapping of the file that it is from.
 * Only a process with anonymous code costs anything, and a JIT's mappings cost no look. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/records/record.h"

typedef struct MovedCode {
        Errands *errands;
        MappedFiles *files;
        IdMap by_pid;
} MovedCode;

void moved_code_deinit(MovedCode *moved);
void moved_code_forget(MovedCode *moved, uint32_t pid);

/* Sees each record once it is in `out`, and sorts the mappings that it finds in there. */
int moved_code_observe(MovedCode *moved, const CapturedRecord *record, RecordQueue *out);

/* The same for a snapshot that has a mapping which may hold a copy. */
int moved_code_meet(MovedCode *moved, const CapturedRecord *snapshot, RecordQueue *out);

/* Does what can't wait when a record arrives, while its process may still be looked at: it opens mapped
 * files, and reads a process that it has not met from /proc. Only records of processes in scope come here. */
#pragma once

#include "daemon/runtimes/runtimes.h"

typedef struct Intake Intake;

/* Both must outlive the intake. */
int intake_new(Errands *errands, MappedFiles *files, Runtimes *runtimes, Intake **ret);
void intake_free(Intake *intake);

/* Takes the record, and passes it on to `out`, after a snapshot of its process if one is needed. */
int intake_admit(Intake *intake, CapturedRecord *taken, RecordQueue *out);

/* Passes on a snapshot of the process, unless it has been met. */
int intake_meet(Intake *intake, uint32_t pid, int64_t time_ns, RecordQueue *out);

/* A process that is forgotten is read again when it is next heard of. */
void intake_forget(Intake *intake, uint32_t pid);
void intake_forget_all(Intake *intake);

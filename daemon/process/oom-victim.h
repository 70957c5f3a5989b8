/* Completes what the kernel has told of an OOM kill. */
#pragma once

#include "daemon/process/process-table.h"
#include "daemon/records/oom-kill.h"
#include "daemon/settings/scope.h"
#include "daemon/symbols/kernel-symbols.h"

/* To be called as the record comes, while the victim may still be there. It reads no more than its cgroup. */
void oom_victim_locate(const Scope *scope, const CapturedRecord *record);

/* One that was moved into scope as it slept is first heard of as it exits. That record may be in `later`. */
void oom_victim_check_by_exit(CapturedRecord *record, const RecordQueue *later);

/* Fills in the record's OomKill, and gives the victim's entry in the table, or NULL if it is out of scope.
 * The names of the record's kernel frames should be prepared. */
int oom_victim_identify(ProcessTable *table, const Scope *scope, const KernelSymbols *kernel,
                        const CapturedRecord *record, LiveProcess **ret);

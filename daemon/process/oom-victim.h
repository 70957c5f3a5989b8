/* Completes what the kernel has told of an OOM kill. */
#pragma once

#include "daemon/process/process-table.h"
#include "daemon/records/oom-kill.h"
#include "daemon/settings/scope.h"
#include "daemon/symbols/kernel-symbols.h"

/* Fills in the record's OomKill, and gives the victim's entry in the table, or NULL if it is out of scope.
 * The names of the record's kernel frames should be prepared. */
int oom_victim_identify(ProcessTable *table, const Scope *scope, const KernelSymbols *kernel,
                        const CapturedRecord *record, LiveProcess **ret);

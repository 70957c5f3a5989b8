/* No record tells that a process has moved out of the scope's cgroups. So what reads a process of its own
 * accord has to ask where it is, unless it is in scope wherever it goes. */
#pragma once

#include "daemon/process/process-table.h"
#include "daemon/settings/scope.h"

/* The scope, if the process is in it only for as long as it stays in its cgroups; else NULL. */
static inline const Scope *cgroups_that_hold(const Scope *scope, const LiveProcess *process) {
        bool is_for_pids =
                scope->pids.count > 0 && (!process->cgroup || !scope_takes_cgroup(scope, process->cgroup) ||
                                          pid_list_contains(&scope->pids, process->pid));

        return scope_has_cgroups(scope) && !is_for_pids ? scope : NULL;
}

#include "daemon/settings/scope-change.h"

#include "daemon/base/procfs.h"

static int check_nothing_ends(const Scope *old, const Scope *scope, const PidList *living, Error *error) {
        if (scope_is_whole_host(scope))
                return 0;
        if (scope_is_whole_host(old))
                return error_set(error, -EEXIST,
                                 "the whole host is being recorded, and this scope would end that. To look "
                                 "at one process, "
                                 "select it at export with --pid, or boost it for a while with --duration. "
                                 "To record nothing else, add --replace.");

        ARRAY_FOREACH(pid, &old->pids)
                if (!pid_list_contains(&scope->pids, *pid) && pid_list_contains(living, *pid))
                        return error_set(error, -EEXIST,
                                         "process %u is being recorded, and this scope would end that. Name "
                                         "it too, or add --replace.",
                                         *pid);
        for (CgroupPatternKind kind = 0; kind < CGROUP_PATTERN_KIND_COUNT; kind++)
                ARRAY_FOREACH(pattern, &old->cgroups[kind])
                        if (!text_list_contains(&scope->cgroups[kind], *pattern))
                                return error_set(error, -EEXIST,
                                                 "%s is being recorded, and this scope would end that. Name "
                                                 "it too, or add --replace.",
                                                 *pattern);
        return 0;
}

static int check_process(uint32_t pid, Error *error) {
        ProcessStatus status;
        int r = procfs_read_status(pid, &status);
        if (r == -ESRCH)
                return error_set(error, r,
                                 "there is no process %u. Give --pid a running one, or return to the "
                                 "configured scope with --reset.",
                                 pid);
        if (r < 0)
                return error_set(error, r, "cannot read process %u: %m. Run as root.", pid);
        if (status.pid != pid)
                return error_set(error, -ESRCH,
                                 "%u is a thread of process %u. Record that process, and select the thread "
                                 "at export with --tid.",
                                 pid, status.pid);
        return 0;
}

int scope_change_add_roots(const Scope *old, const Scope *scope, Error *error, PidList *roots) {
        int r = 0;

        ARRAY_FOREACH(pid, &scope->pids)
                if (r >= 0 && !(old && pid_list_contains(&old->pids, *pid)))
                        r = check_process(*pid, error) ?: ARRAY_APPEND(roots, *pid);
        return r;
}

int scope_change_find_roots(const Scope *old, const Scope *scope, Error *error, PidList *roots) {
        int r = old ? check_nothing_ends(old, scope, roots, error) : 0;
        return r < 0 ? r : scope_change_add_roots(old, scope, error, roots);
}

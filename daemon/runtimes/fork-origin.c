#include "daemon/runtimes/fork-origin.h"

#include "daemon/base/procfs.h"

bool fork_origin_read(uint32_t pid, ForkOrigin *ret) {
        ProcessStat child;
        if (procfs_read_stat(pid, &child) < 0 || !child.is_forked || child.stack_start == 0)
                return false;

        *ret = (ForkOrigin){ .parent_pid = child.parent_pid,
                             .stack_start = child.stack_start,
                             .code_start = child.code_start };
        return true;
}

bool fork_origin_is_parent(const ForkOrigin *origin) {
        ProcessStat parent;

        return procfs_read_stat(origin->parent_pid, &parent) >= 0 &&
               parent.stack_start == origin->stack_start && parent.code_start == origin->code_start;
}

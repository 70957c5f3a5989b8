/* Whom the scope holds now, in the terms of perf_event_open. The kernel runs no BPF program on a user event,
 * so each tracepoint is opened on each of these, whenever it turns up. Zeroed, it holds nobody. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/base/procfs.h"
#include "daemon/perf/perf-stream.h"
#include "daemon/records/record.h"

typedef struct ThreadChange {
        int64_t time_ns;
        uint32_t pid, tid;
        uint32_t parent_tid; /* 0 for an exit; its own for an exec */
} ThreadChange;

typedef struct Targets {
        bool whole_host;
        ARRAY(PerfTarget) cgroups; /* it owns their descriptors */
        IdMap pid_by_thread;       /* of a pid scope */
        ARRAY(ThreadChange) changes;
        int64_t pruned_ns;
} Targets;

typedef int TargetVisitor(const PerfTarget *target, void *userdata);

void targets_deinit(Targets *targets);

/* Stops at the first failure. */
int targets_visit(const Targets *targets, TargetVisitor *visit, void *userdata);

/* Appends them. One that two parts of the scope hold may come twice. */
int targets_list_processes(const Targets *targets, PidList *pids);

/* These visit what is new. The first returns how many threads were. */
int targets_add_process(Targets *targets, uint32_t pid, TargetVisitor *visit, void *userdata);
int targets_add_cgroup(Targets *targets, uint64_t id, int dir_fd, TargetVisitor *visit, void *userdata);
void targets_remove_cgroup(Targets *targets, uint64_t id);

/* Takes side-band records, in any order. They count from the next targets_settle(), which tells of each
 * thread that has started. */
void targets_observe(Targets *targets, const CapturedRecord *record);
void targets_settle(Targets *targets, int64_t now_ns,
                    void (*on_started)(uint32_t tid, int64_t time_ns, void *userdata), void *userdata);

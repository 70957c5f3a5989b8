#include "daemon/capture/user-events/targets.h"

#include <fcntl.h>
#include <signal.h>

#include "common/base/clock.h"
#include "daemon/capture/sampler/cgroup-watch.h"

/* The record of an exit can be lost, and a stranger may get that thread's id in time. */
#define PRUNE_INTERVAL_NS (5 * NS_PER_SEC)

void targets_deinit(Targets *targets) {
        ARRAY_FOREACH(cgroup, &targets->cgroups)
                close(cgroup->cgroup_fd);
        ARRAY_DEINIT(&targets->cgroups);
        ARRAY_DEINIT(&targets->changes);
        id_map_deinit(&targets->pid_by_thread);
}

static bool is_gone(uint32_t pid, uint32_t tid) {
        return tgkill((pid_t) pid, (pid_t) tid, 0) < 0 && errno == ESRCH;
}

int targets_visit(const Targets *targets, TargetVisitor *visit, void *userdata) {
        int r = targets->whole_host ? visit(&(PerfTarget){ 0 }, userdata) : 0;

        ARRAY_FOREACH(cgroup, &targets->cgroups)
                if (r >= 0)
                        r = visit(cgroup, userdata);
        ID_MAP_FOREACH(thread, &targets->pid_by_thread)
                if (r >= 0 && !is_gone((uint32_t) thread->number, (uint32_t) thread->key))
                        r = visit(&(PerfTarget){ .tid = (uint32_t) thread->key }, userdata);
        return r;
}

int targets_list_processes(const Targets *targets, PidList *pids) {
        _cleanup_(id_map_deinit) IdMap listed = { 0 };

        if (targets->whole_host)
                return procfs_list_processes(pids);
        ARRAY_FOREACH(cgroup, &targets->cgroups)
                if (cgroup_list_processes(cgroup->cgroup_fd, pids) < 0)
                        return -ENOMEM;
        ID_MAP_FOREACH(thread, &targets->pid_by_thread)
                if (!id_map_get_number(&listed, thread->number) &&
                    (id_map_put_number(&listed, thread->number, true) < 0 ||
                     ARRAY_APPEND(pids, (uint32_t) thread->number) < 0))
                        return -ENOMEM;
        return 0;
}

int targets_add_process(Targets *targets, uint32_t pid, TargetVisitor *visit, void *userdata) {
        _cleanup_(pid_list_deinit) PidList tids = { 0 };
        int added = 0;

        int r = procfs_list_threads(pid, &tids);
        if (r < 0)
                return r == -ESRCH ? 0 : r;

        ARRAY_FOREACH(tid, &tids) {
                if (id_map_get_number(&targets->pid_by_thread, *tid))
                        continue;
                r = id_map_put_number(&targets->pid_by_thread, *tid, pid);
                if (r < 0)
                        return r;
                r = visit(&(PerfTarget){ .tid = *tid }, userdata);
                if (r < 0)
                        return r;
                added++;
        }
        return added;
}

int targets_add_cgroup(Targets *targets, uint64_t id, int dir_fd, TargetVisitor *visit, void *userdata) {
        _cleanup_close_ int fd = fcntl(dir_fd, F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
                return negative_errno();

        const PerfTarget target = { .cgroup_id = id, .cgroup_fd = fd };
        if (ARRAY_APPEND(&targets->cgroups, target) < 0)
                return -ENOMEM;
        TAKE_FD(fd);
        return visit(&target, userdata);
}

void targets_remove_cgroup(Targets *targets, uint64_t id) {
        ARRAY_FOREACH(cgroup, &targets->cgroups)
                if (cgroup->cgroup_id == id) {
                        close(cgroup->cgroup_fd);
                        *cgroup = targets->cgroups.items[--targets->cgroups.count];
                        return;
                }
}

void targets_observe(Targets *targets, const CapturedRecord *record) {
        ThreadChange change = { .time_ns = record->time_ns, .pid = record->pid, .tid = record->tid };

        if (targets->pid_by_thread.count == 0)
                return;
        if (record->kind == RECORD_FORK)
                change.parent_tid = record->fork.parent_tid;
        else if (record->kind == RECORD_EXEC && targets->cgroups.count == 0)
                change.parent_tid =
                        record->tid; /* it may have taken the id of a main thread that has exited */
        else if (record->kind != RECORD_EXIT)
                return;
        (void) ARRAY_APPEND(&targets->changes, change);
}

static int compare_time(const void *a, const void *b) {
        return CMP(((const ThreadChange *) a)->time_ns, ((const ThreadChange *) b)->time_ns);
}

static void prune(Targets *targets) {
        _cleanup_(pid_list_deinit) PidList gone = { 0 };

        ID_MAP_FOREACH(thread, &targets->pid_by_thread)
                if (is_gone((uint32_t) thread->number, (uint32_t) thread->key))
                        (void) ARRAY_APPEND(&gone, (uint32_t) thread->key);
        ARRAY_FOREACH(tid, &gone)
                id_map_remove(&targets->pid_by_thread, *tid);
}

void targets_settle(Targets *targets, int64_t now_ns,
                    void (*on_started)(uint32_t tid, int64_t time_ns, void *userdata), void *userdata) {
        IdMap *threads = &targets->pid_by_thread;

        ARRAY_SORT(&targets->changes, compare_time);
        ARRAY_FOREACH(change, &targets->changes) {
                if (change->parent_tid == 0)
                        id_map_remove(threads, change->tid);
                else if ((change->parent_tid == change->tid ||
                          id_map_get_number(threads, change->parent_tid)) &&
                         id_map_put_number(threads, change->tid, change->pid) >= 0 &&
                         change->parent_tid != change->tid)
                        on_started(change->tid, change->time_ns, userdata);
        }

        targets->changes.count = 0;

        if (now_ns - targets->pruned_ns >= PRUNE_INTERVAL_NS) {
                prune(targets);
                targets->pruned_ns = now_ns;
        }
}

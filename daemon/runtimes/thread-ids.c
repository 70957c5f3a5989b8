#include "daemon/runtimes/thread-ids.h"

#include "common/base/clock.h"

/* Threads come and go. Past this, the living are listed afresh. */
#define MAX_THREADS 32768
/* A listing reads a file for each thread, and a process can name any thread that it likes. */
#define LISTING_INTERVAL_NS NS_PER_SEC

void thread_ids_deinit(ThreadIds *ids) {
        id_map_deinit(&ids->by_own_id);
}

void thread_ids_meet(ThreadIds *ids, const Target *target, uint32_t tid) {
        uint32_t own_id;
        if (!target->in_pid_namespace || target_read_own_tid(target, tid, &own_id) < 0)
                return;

        if (ids->by_own_id.count >= MAX_THREADS)
                id_map_clear(&ids->by_own_id);
        (void) id_map_put_number(&ids->by_own_id, own_id, tid);
}

static void list_threads(ThreadIds *ids, const Target *target) {
        _cleanup_(pid_list_deinit) PidList tids = { 0 };
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (ids->listed_ns != 0 && now_ns - ids->listed_ns < LISTING_INTERVAL_NS)
                return;

        ids->listed_ns = now_ns;
        (void) procfs_list_threads(target->pid, &tids);
        ARRAY_FOREACH(tid, &tids)
                thread_ids_meet(ids, target, *tid);
}

uint32_t thread_ids_find(ThreadIds *ids, const Target *target, uint64_t own_id) {
        if (!target->in_pid_namespace)
                return own_id > 0 && own_id <= MAX_PID ? (uint32_t) own_id : 0;

        if (id_map_get_number(&ids->by_own_id, own_id) == 0)
                list_threads(ids, target);
        return (uint32_t) id_map_get_number(&ids->by_own_id, own_id);
}

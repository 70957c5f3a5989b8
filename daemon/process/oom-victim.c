#include "daemon/process/oom-victim.h"

void oom_victim_locate(const Scope *scope, const CapturedRecord *record) {
        _cleanup_free_ char *cgroup = NULL;
        OomKill *kill = record_oom_kill(record);
        bool may_ask = !kill->is_unchecked || scope_is_whole_host(scope) || scope_has_cgroups(scope);

        if (!kill->cgroup[0] && may_ask && procfs_read_cgroup(record->tid, &cgroup) >= 0)
                oom_kill_set_cgroup(kill, cgroup);
}

void oom_victim_check_by_exit(CapturedRecord *record, const RecordQueue *later) {
        OomKill *kill = record_oom_kill(record);

        for (size_t i = later->head; i < later->records.count && kill->is_unchecked; i++) {
                const CapturedRecord *other = later->records.items[i];
                if (other->kind == RECORD_EXIT && other->tid == record->tid) {
                        record->pid = other->pid;
                        kill->is_unchecked = false;
                }
        }
}

/* The tracepoint does not tell whose memory ran out, but the caller of out_of_memory() does. */
static Shortage find_shortage(const KernelSymbols *kernel, const CapturedSample *killer) {
        bool is_caller = false;

        FOREACH_ARRAY(frame, killer->kernel_frames, killer->kernel_frame_count) {
                KernelName found;
                const char *name = kernel_symbols_find(kernel, *frame, &found) ? found.function ?: "" : "";

                if (startswith(name, "out_of_memory"))
                        is_caller = true;
                else if (is_caller && (strstr(name, "mem_cgroup") || strstr(name, "memcg")))
                        return SHORTAGE_OF_CGROUP;
                else if (is_caller)
                        return strstr(name, "alloc_") ? SHORTAGE_OF_HOST : SHORTAGE_UNKNOWN;
        }
        return SHORTAGE_UNKNOWN;
}

static const LiveProcess *find_by_thread(const ProcessTable *table, uint32_t tid) {
        const LiveProcess *process = id_map_get(&table->processes, tid);
        if (process && id_map_get(&process->threads, tid))
                return process;

        ID_MAP_FOREACH(entry, &table->processes) {
                process = entry->pointer;
                if (id_map_get(&process->threads, tid))
                        return process;
        }
        return NULL;
}

/* The table also holds the processes that have moved out of the scope's cgroups. */
static bool has_moved_out(const Scope *scope, const LiveProcess *process, const OomKill *kill) {
        return kill->cgroup[0] && !scope_takes_cgroup(scope, kill->cgroup) &&
               (scope->pids.count == 0 || (process->cgroup && scope_takes_cgroup(scope, process->cgroup) &&
                                           !pid_list_contains(&scope->pids, process->pid)));
}

/* 0 if it is out of scope. */
static uint32_t find_pid(const ProcessTable *table, const Scope *scope, const CapturedRecord *record) {
        const OomKill *kill = record_oom_kill(record);
        if (!kill->is_unchecked)
                return record->pid;

        const LiveProcess *process = find_by_thread(table, record->tid);
        if (scope_is_whole_host(scope) || scope_takes_cgroup(scope, kill->cgroup))
                return process ? process->pid : record->tid;
        return process && !has_moved_out(scope, process, kill) ? process->pid : 0;
}

int oom_victim_identify(ProcessTable *table, const Scope *scope, const KernelSymbols *kernel,
                        const CapturedRecord *record, LiveProcess **ret) {
        OomKill *kill = record_oom_kill(record);
        CapturedRecord own = { .kind = RECORD_SAMPLE,
                               .pid = find_pid(table, scope, record),
                               .tid = record->tid,
                               .time_ns = record->time_ns,
                               .comm = record->comm };
        LiveProcess *process = NULL;

        int r = own.pid != 0 ? process_table_get_sampled(table, &own, &process) : 0;
        /* It may have been moved since its last sample. */
        if (process && kill->cgroup[0]) {
                own.kind = RECORD_PLACEMENT;
                own.placement.cgroup = strdup(kill->cgroup);
                own.placement.namespace_pid = 0;
                r = process_table_apply(table, &own);
                free(own.placement.cgroup);
        }
        if (r < 0)
                return r;

        if (process) {
                if (!kill->cgroup[0] && process->cgroup)
                        oom_kill_set_cgroup(kill, process->cgroup);
                kill->shortage = find_shortage(kernel, &record->sample);
                kill->pid = process->pid;
                kill->name = process->name;
                kill->time_ns = record->time_ns;
        }
        *ret = process;
        return 0;
}

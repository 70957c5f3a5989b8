#include "daemon/process/process-table.h"

#include <signal.h>

#include "common/base/clock.h"
#include "daemon/base/cgroup-names.h"

/* The kernel goes on working for a process after it has reported the exit. */
#define EXIT_GRACE_NS (500 * NS_PER_MS)
/* An exit record can be lost, so a process that has been silent this long is checked for. */
#define SILENCE_NS (60 * NS_PER_SEC)

/* A fork costs a process next to nothing, and us a copy of its mappings, those long unmapped included. Past
 * half the table's budget in such copies, a child with more than a usual number is left to be read from
 * /proc. */
#define USUAL_MAPPINGS 64
#define THREAD_BYTES 64
/* So that the next sweep need not evict again. */
#define FILL_AFTER_EVICTION_PERCENT 85

typedef struct Victim {
        double worth; /* of evicting it: large and silent ones go first */
        LiveProcess *process;
} Victim;

static void forget_threads(LiveProcess *process) {
        ID_MAP_FOREACH(entry, &process->threads)
                free(entry->pointer);
        id_map_deinit(&process->threads);
}

static void process_free(LiveProcess *process) {
        forget_threads(process);
        address_space_deinit(&process->address_space);
        free(process->cgroup);
        free(process);
}

void process_table_deinit(ProcessTable *table) {
        ID_MAP_FOREACH(entry, &table->processes)
                process_free(entry->pointer);
        id_map_deinit(&table->processes);
}

static void end_process(ProcessTable *table, uint32_t pid) {
        LiveProcess *process = id_map_remove(&table->processes, pid);
        if (!process)
                return;
        table->inherited_mappings -= process->inherited_mappings;
        if (table->on_end)
                table->on_end(process, table->userdata);
        process_free(process);
}

static int get_process(ProcessTable *table, const CapturedRecord *record, LiveProcess **ret) {
        LiveProcess *process = id_map_get(&table->processes, record->pid);
        if (!process) {
                process = calloc(1, sizeof *process);
                if (!process || id_map_put(&table->processes, record->pid, process) < 0) {
                        free(process);
                        return -ENOMEM;
                }
                process->pid = process->namespace_pid = record->pid;
                process->serial = ++table->last_serial;
                process->name = record->comm;
        }
        process->last_seen_ns = record->time_ns;
        *ret = process;
        return 0;
}

static int name_thread(LiveProcess *process, uint32_t tid, Comm name) {
        Comm *stored = id_map_get(&process->threads, tid) ?: malloc(sizeof *stored);
        if (!stored || id_map_put(&process->threads, tid, stored) < 0) {
                free(stored);
                return -ENOMEM;
        }
        *stored = name;
        return 0;
}

static Comm thread_name(const LiveProcess *process, uint32_t tid) {
        const Comm *name = id_map_get(&process->threads, tid);
        return name ? *name : process->name;
}

static int inherit(ProcessTable *table, LiveProcess *child, const LiveProcess *parent) {
        size_t count = parent->address_space.mappings.count;

        child->program_is_doubtful = parent->program_is_doubtful;
        if (parent->cgroup && !(child->cgroup = strdup(parent->cgroup)))
                return -ENOMEM;
        if (count > USUAL_MAPPINGS) {
                if ((table->inherited_mappings + count) * sizeof(LiveMapping) >
                    memory_budget_limit(table->budget, MEMORY_PROCESSES) / 2)
                        return -ENOMEM;
                table->inherited_mappings += child->inherited_mappings = count;
        }
        return address_space_copy(&parent->address_space, &child->address_space);
}

static void forget_mappings(ProcessTable *table, LiveProcess *process) {
        table->inherited_mappings -= TAKE_GENERIC(process->inherited_mappings, 0);
        address_space_deinit(&process->address_space);
}

static int apply_fork(ProcessTable *table, const CapturedRecord *record) {
        bool new_process = record->pid != record->fork.parent_pid;
        if (new_process)
                end_process(table, record->pid);

        LiveProcess *process;
        int r = get_process(table, record, &process);
        if (r < 0)
                return r;

        const LiveProcess *parent = id_map_get(&table->processes, record->fork.parent_pid);
        Comm name = parent ? thread_name(parent, record->fork.parent_tid) : process->name;
        if (new_process) {
                process->started_ns = record->time_ns;
                process->name = name;
        }
        r = name_thread(process, record->tid, name);
        return r >= 0 && new_process && parent ? inherit(table, process, parent) : r;
}

/* Takes the cgroup. What is not known stays as it was. */
static void place(ProcessTable *table, LiveProcess *process, char **cgroup, uint32_t namespace_pid) {
        process->cgroup_is_doubtful = !*cgroup;
        if (*cgroup && !(process->cgroup && streq(process->cgroup, *cgroup))) {
                free(process->cgroup);
                process->cgroup = TAKE_PTR(*cgroup);
                process->serial = ++table->last_serial;
        }
        if (namespace_pid != 0)
                process->namespace_pid = namespace_pid;
}

static int apply_snapshot(ProcessTable *table, LiveProcess *process, CapturedRecord *record) {
        ProcessFacts *facts = &record->snapshot.facts;

        if (!streq(process->name.text, facts->name.text))
                forget_mappings(table, process);
        process->program_is_doubtful = false;
        process->serial = ++table->last_serial;
        process->name = facts->name;
        place(table, process, &facts->cgroup, facts->namespace_pid);
        /* A process that is on its way out shows no mappings, while samples of it are still to come. */
        if (record->snapshot.address_space.mappings.count > 0) {
                forget_mappings(table, process);
                process->address_space = TAKE_STRUCT(record->snapshot.address_space);
        }

        forget_threads(process);
        ARRAY_FOREACH(thread, &facts->threads) {
                int r = name_thread(process, thread->tid, thread->name);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int apply_rename(ProcessTable *table, LiveProcess *process, const CapturedRecord *record) {
        if (record->tid == process->pid && !streq(process->name.text, record->comm.text)) {
                process->name = record->comm;
                process->serial = ++table->last_serial;
        }
        return name_thread(process, record->tid, record->comm);
}

int process_table_apply(ProcessTable *table, CapturedRecord *record) {
        if (record->kind == RECORD_FORK)
                return apply_fork(table, record);

        LiveProcess *process;
        if (record->kind == RECORD_SNAPSHOT && record->snapshot.facts.namespace_pid == 0) {
                if ((process = id_map_get(&table->processes, record->pid)))
                        process->program_is_doubtful = true;
                return 0;
        }

        int r = get_process(table, record, &process);
        if (r < 0)
                return r;

        switch (record->kind) {
        case RECORD_MAPPING:
                return address_space_map(&process->address_space, &record->mapping.report,
                                         record->mapping.source);
        case RECORD_EXEC:
                process->program_is_doubtful = false;
                process->serial = ++table->last_serial;
                forget_mappings(table, process);
                forget_threads(process);
                return apply_rename(table, process, record);
        case RECORD_RENAME:
                return apply_rename(table, process, record);
        case RECORD_EXIT:
                free(id_map_remove(&process->threads, record->tid));
                return 0;
        case RECORD_PLACEMENT:
                place(table, process, &record->placement.cgroup, record->placement.namespace_pid);
                return 0;
        case RECORD_SNAPSHOT:
                return apply_snapshot(table, process, record);
        default:
                return 0;
        }
}

static void name_after_sample(ProcessTable *table, LiveProcess *process, const CapturedRecord *sample) {
        process->name = sample->comm.text[0] ? sample->comm : comm_make(EXITED_NAME, COMM_BYTES);
        process->serial = ++table->last_serial;
}

static void settle_doubts(ProcessTable *table, LiveProcess *process, const CapturedRecord *sample) {
        if (TAKE_GENERIC(process->program_is_doubtful, false) &&
            !streq(sample->comm.text, thread_name(process, sample->tid).text)) {
                forget_mappings(table, process);
                forget_threads(process);
                name_after_sample(table, process, sample);
        }
        /* One that came and went with no sample is forgotten, and may yet be sampled at the end of its exit.
         */
        if (!process->name.text[0] && process->threads.count == 0) {
                name_after_sample(table, process, sample);
        }
        if (sample->sample.cgroup_id != 0 && TAKE_GENERIC(process->cgroup_is_doubtful, false) &&
            process->cgroup && cgroup_has_other_id(process->cgroup, sample->sample.cgroup_id)) {
                free(TAKE_PTR(process->cgroup));
                process->serial = ++table->last_serial;
        }
}

int process_table_get_sampled(ProcessTable *table, const CapturedRecord *sample, LiveProcess **ret) {
        int r = get_process(table, sample, ret);
        if (r >= 0)
                settle_doubts(table, *ret, sample);
        return r;
}

static bool has_ended(LiveProcess *process, int64_t now_ns) {
        int64_t silence_ns = now_ns - process->last_seen_ns;
        if (process->threads.count == 0)
                return silence_ns > EXIT_GRACE_NS;
        if (silence_ns < SILENCE_NS)
                return false;

        /* Its last records may still be on their way, so it gets the same grace. */
        process->last_seen_ns = now_ns;
        if (kill((pid_t) process->pid, 0) < 0 && errno == ESRCH)
                forget_threads(process);
        return false;
}

static int compare_worthiest_first(const void *a, const void *b) {
        return CMP(((const Victim *) b)->worth, ((const Victim *) a)->worth);
}

static void evict(ProcessTable *table, size_t excess_bytes, int64_t now_ns) {
        ARRAY(Victim) victims = { 0 };

        ID_MAP_FOREACH(entry, &table->processes) {
                LiveProcess *process = entry->pointer;
                double worth = (double) address_space_memory_bytes(&process->address_space) *
                               (double) MAX(now_ns - process->last_seen_ns, NS_PER_SEC);
                if (worth > 0 && ARRAY_APPEND(&victims, (Victim){ .worth = worth, .process = process }) < 0)
                        break;
        }
        ARRAY_SORT(&victims, compare_worthiest_first);
        for (size_t i = 0; i < victims.count && excess_bytes > 0; i++) {
                LiveProcess *process = victims.items[i].process;
                excess_bytes -= MIN(address_space_memory_bytes(&process->address_space), excess_bytes);
                forget_mappings(table, process);
                table->on_evicted(process, table->userdata);
        }
        ARRAY_DEINIT(&victims);
        memory_budget_report_shortage(table->budget, MEMORY_PROCESSES);
}

static void keep_within_budget(ProcessTable *table, int64_t now_ns) {
        size_t used_bytes = 0, limit_bytes = memory_budget_limit(table->budget, MEMORY_PROCESSES);

        ID_MAP_FOREACH(entry, &table->processes) {
                const LiveProcess *process = entry->pointer;
                used_bytes += sizeof *process + process->threads.count * THREAD_BYTES +
                              address_space_memory_bytes(&process->address_space);
        }
        if (used_bytes > limit_bytes)
                evict(table, used_bytes - limit_bytes / 100 * FILL_AFTER_EVICTION_PERCENT, now_ns);
}

void process_table_sweep(ProcessTable *table, int64_t now_ns) {
        _cleanup_(pid_list_deinit) PidList ended = { 0 };

        ID_MAP_FOREACH(entry, &table->processes)
                if (has_ended(entry->pointer, now_ns) && ARRAY_APPEND(&ended, (uint32_t) entry->key) < 0)
                        break; /* the next sweep takes the rest */
        ARRAY_FOREACH(pid, &ended)
                end_process(table, *pid);
        keep_within_budget(table, now_ns);
}

const char *process_thread_name(const LiveProcess *process, const CapturedRecord *sample) {
        if (sample->comm.text[0])
                return sample->comm.text;

        const Comm *name = id_map_get(&process->threads, sample->tid);
        return name ? name->text : process->name.text;
}

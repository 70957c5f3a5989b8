#include "daemon/process/intake.h"

#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "daemon/base/cgroup-names.h"
#include "daemon/process/code-copies.h"
#include "daemon/process/moved-code.h"

/* A thread can be sampled after its exit is reported, and would stay in the table. Forgetting costs a read.
 */
#define MAX_PLACED_THREADS 65536

typedef struct StandIn {
        uint32_t for_tid, tid;
        int64_t found_ns;
} StandIn;

struct Intake {
        Errands *errands;
        MappedFiles *files;
        Runtimes *runtimes;
        IdMap cgroup_by_thread;     /* tid → the cgroup id of its last sample, plus one */
        IdMap locked_thread_by_pid; /* of those whose mappings could not be read yet */
        CgroupNames cgroup_names;
        MovedCode moved_code;
        StandIn stand_in;
        uint64_t met[MAX_PID / 64 + 1]; /* a bit for each pid */
};

typedef struct SnapshotContext {
        Intake *intake;
        uint32_t tid;
        LiveAddressSpace *address_space;
        bool may_have_moved_code;
} SnapshotContext;

int intake_new(Errands *errands, MappedFiles *files, Runtimes *runtimes, Intake **ret) {
        Intake *intake = calloc(1, sizeof *intake);
        if (!intake)
                return -ENOMEM;

        intake->errands = errands;
        intake->files = files;
        intake->runtimes = runtimes;
        intake->moved_code = (MovedCode){ .errands = errands, .files = files };
        *ret = intake;
        return 0;
}

void intake_free(Intake *intake) {
        if (!intake)
                return;
        id_map_deinit(&intake->cgroup_by_thread);
        id_map_deinit(&intake->locked_thread_by_pid);
        cgroup_names_deinit(&intake->cgroup_names);
        moved_code_deinit(&intake->moved_code);
        free(intake);
}

void intake_forget(Intake *intake, uint32_t pid) {
        id_map_remove(&intake->locked_thread_by_pid, pid);
        moved_code_forget(&intake->moved_code, pid);
        if (pid <= MAX_PID)
                intake->met[pid / 64] &= ~(UINT64_C(1) << (pid % 64));
}

void intake_forget_all(Intake *intake) {
        /* Pages that were never written stay out of memory. */
        FOREACH_ARRAY(word, intake->met, ELEMENTSOF(intake->met))
                if (*word != 0)
                        *word = 0;
}

/* Returns whether it had been met before. */
static bool mark_met(Intake *intake, uint32_t pid) {
        if (pid > MAX_PID)
                return true;

        uint64_t *word = &intake->met[pid / 64], bit = UINT64_C(1) << (pid % 64);
        bool met = *word & bit;
        *word |= bit;
        return met;
}

static int add_mapping(const MappingReport *report, void *userdata) {
        SnapshotContext *context = userdata;
        _cleanup_(mapping_source_unrefp) MappingSource *source =
                mapping_source_open(context->intake->files, context->tid, report);

        context->may_have_moved_code |= mapping_may_hold_copy(report);
        return source ? address_space_map(context->address_space, report, source) : -ENOMEM;
}

int intake_meet(Intake *intake, uint32_t pid, int64_t time_ns, RecordQueue *out) {
        uint64_t locked_tid = id_map_get_number(&intake->locked_thread_by_pid, pid);
        if (locked_tid != 0 && !errands_are_held_up(intake->errands, OBSTACLE_THREAD, locked_tid))
                intake_forget(intake, pid);
        if (mark_met(intake, pid))
                return 0;

        _cleanup_(record_freep) CapturedRecord *record = record_new(RECORD_SNAPSHOT, 0);
        if (!record)
                return -ENOMEM;
        record->pid = record->tid = pid;
        record->time_ns = time_ns;

        /* A process that is gone, or that we may not read, is still sampled: it only lacks names. */
        ProcessFacts *facts = &record->snapshot.facts;
        int r = procfs_read_facts(pid, facts);
        if (r < 0)
                return r == -ENOMEM ? r : record_queue_push(out, TAKE_PTR(record));

        SnapshotContext context = { .intake = intake, .address_space = &record->snapshot.address_space };
        if (facts->threads.count > 0) {
                context.tid = facts->threads.items[0].tid;
                r = procfs_read_mappings(intake->errands, context.tid, add_mapping, &context);
                if (r == -EWOULDBLOCK)
                        r = id_map_put_number(&intake->locked_thread_by_pid, pid, context.tid);
                if (r == -ENOMEM)
                        return -ENOMEM;
        }
        runtimes_observe(intake->runtimes, record);

        const CapturedRecord *snapshot = record;
        r = record_queue_push(out, TAKE_PTR(record));
        return r >= 0 && context.may_have_moved_code ? moved_code_meet(&intake->moved_code, snapshot, out)
                                                     : r;
}

/* No record tells of a move to another cgroup. It is looked up when a thread is first sampled in one, and at
 * an exec, which is when a service's process has just been moved and is sure to be there still. */
static bool may_have_moved(Intake *intake, const CapturedRecord *record) {
        IdMap *cgroups = &intake->cgroup_by_thread;

        if (record->kind == RECORD_EXIT || record->kind == RECORD_FORK)
                id_map_remove(cgroups, record->tid);
        if (record->kind != RECORD_SAMPLE)
                return record->kind == RECORD_EXEC;

        /* A source that does not tell the cgroup must not look like a move. */
        uint64_t known = id_map_get_number(cgroups, record->tid);
        if (known == record->sample.cgroup_id + 1 || (known != 0 && record->sample.cgroup_id == 0))
                return false;

        if (cgroups->count >= MAX_PLACED_THREADS)
                id_map_clear(cgroups);
        (void) id_map_put_number(cgroups, record->tid, record->sample.cgroup_id + 1);
        return true;
}

static int find_cgroup(Intake *intake, const CapturedRecord *cause, char **ret_path) {
        if (cause->kind == RECORD_EXEC)
                return procfs_read_cgroup(cause->pid, ret_path);

        const char *known = cgroup_names_find(&intake->cgroup_names, cause->sample.cgroup_id);
        if (known)
                return (*ret_path = strdup(known)) ? 0 : -ENOMEM;

        int r = procfs_read_cgroup(procfs_living_thread(cause->pid, cause->pid), ret_path);
        if (r >= 0)
                cgroup_names_learn(&intake->cgroup_names, cause->sample.cgroup_id, *ret_path);
        return r;
}

static int read_placement(Intake *intake, const CapturedRecord *cause, RecordQueue *out) {
        _cleanup_(record_freep) CapturedRecord *record = record_new(RECORD_PLACEMENT, 0);
        ProcessStatus status;
        if (!record || find_cgroup(intake, cause, &record->placement.cgroup) == -ENOMEM)
                return -ENOMEM;

        record->pid = record->tid = cause->pid;
        record->time_ns = cause->time_ns;
        record->comm = cause->comm;
        if (cause->kind == RECORD_SAMPLE && procfs_read_status(cause->pid, &status) >= 0)
                record->placement.namespace_pid = status.namespace_pid;
        return record_queue_push(out, TAKE_PTR(record));
}

/* The thread that mapped a file may have exited since. A program maps its libraries in one go, so the answer
 * serves for the records that were waiting when it was given. */
static uint32_t thread_to_ask(Intake *intake, const CapturedRecord *mapping) {
        StandIn *last = &intake->stand_in;

        if (mapping->mapping.report.inode == 0)
                return mapping->tid;
        if (last->for_tid != mapping->tid || last->found_ns < mapping->time_ns)
                *last = (StandIn){ .for_tid = mapping->tid,
                                   .tid = procfs_living_thread(mapping->pid, mapping->tid),
                                   .found_ns = clock_now_ns(CLOCK_MONOTONIC) };
        return last->tid;
}

int intake_admit(Intake *intake, CapturedRecord *taken, RecordQueue *out) {
        _cleanup_(record_freep) CapturedRecord *record = taken;
        int r = 0;

        if (record->kind == RECORD_FORK) {
                r = intake_meet(intake, record->fork.parent_pid, record->time_ns, out);
                mark_met(intake, record->pid);
        } else
                r = intake_meet(intake, record->pid, record->time_ns, out);
        if (r >= 0 && may_have_moved(intake, record))
                r = read_placement(intake, record, out);
        if (r < 0)
                return r;

        if (record->kind == RECORD_MAPPING) {
                record->mapping.source = mapping_source_open(intake->files, thread_to_ask(intake, record),
                                                             &record->mapping.report);
                if (!record->mapping.source)
                        return -ENOMEM;
        }
        runtimes_observe(intake->runtimes, record);
        return record_queue_push(out, TAKE_PTR(record))
                       ?: moved_code_observe(&intake->moved_code, taken, out);
}

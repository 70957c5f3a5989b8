#include "daemon/capture/sampler/family-gate.h"

#include <signal.h>

#include "bpf/gate.skel.h"
#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "daemon/capture/sampler/sideband.h"

#define SWEEP_INTERVAL_NS NS_PER_SEC

typedef struct Fork {
        int64_t time_ns;
        uint32_t pid, parent_pid;
} Fork;

struct FamilyGate {
        struct gate_bpf *program;
        IdMap members;     /* pid → marks, as in the program's table */
        ARRAY(Fork) forks; /* of the current drain */
        PidList gone;      /* by the last sweep; their last records came with the drain after it */
        int64_t swept_ns;
        bool has_missed_forks;
};

int family_gate_new(FamilyGate **ret) {
        if (procfs_own_pid_namespace() != 0)
                return -EOPNOTSUPP;

        _cleanup_(family_gate_freep) FamilyGate *gate = calloc(1, sizeof *gate);
        if (!gate)
                return -ENOMEM;

        if (!getenv("NETTRACED_DEBUG_BPF"))
                libbpf_set_print(NULL);
        gate->program = gate_bpf__open_and_load();
        int r = gate->program ? gate_bpf__attach(gate->program) : negative_errno();
        if (r < 0)
                return r;
        *ret = TAKE_PTR(gate);
        return 0;
}

void family_gate_free(FamilyGate *gate) {
        if (!gate)
                return;
        gate_bpf__destroy(gate->program);
        id_map_deinit(&gate->members);
        ARRAY_DEINIT(&gate->forks);
        pid_list_deinit(&gate->gone);
        free(gate);
}

int family_gate_program_fd(const FamilyGate *gate, bool boosted) {
        return bpf_program__fd(boosted ? gate->program->progs.pass_boosted
                                       : gate->program->progs.pass_members);
}

uint8_t family_gate_marks(const FamilyGate *gate, uint32_t pid) {
        return gate_marks_of_pid(&gate->program->bss->gate, pid);
}

/* Returns whether they changed. */
static int set_marks(FamilyGate *gate, uint32_t pid, uint8_t marks) {
        uint8_t changed = marks ^ family_gate_marks(gate, pid);
        if (changed == 0 || pid >= GATE_PIDS)
                return false;

        if (marks == 0)
                id_map_remove(&gate->members, pid);
        else if (id_map_put_number(&gate->members, pid, marks) < 0)
                return -ENOMEM;
        __atomic_fetch_xor(&gate->program->bss->gate.marks_by_pid[pid / GATE_PIDS_PER_BYTE],
                           (uint8_t) (changed << (pid % GATE_PIDS_PER_BYTE * GATE_MARK_BITS)),
                           __ATOMIC_SEQ_CST);
        return true;
}

int family_gate_mark(FamilyGate *gate, uint32_t pid, uint8_t marks) {
        return set_marks(gate, pid, marks | family_gate_marks(gate, pid));
}

static void find_missed_children(FamilyGate *gate) {
        _cleanup_(pid_list_deinit) PidList parents = { 0 }, children = { 0 };

        ID_MAP_FOREACH(member, &gate->members)
                (void) ARRAY_APPEND(&parents, (uint32_t) member->key);
        for (size_t i = 0; i < parents.count; i++) {
                uint32_t parent = parents.items[i];
                children.count = 0;
                (void) procfs_list_children(parent, &children);
                ARRAY_FOREACH(child, &children)
                        if (family_gate_marks(gate, *child) == 0 &&
                            set_marks(gate, *child, family_gate_marks(gate, parent)) > 0)
                                (void) ARRAY_APPEND(&parents, *child);
        }
}

/* A dead member's pid is given up without waiting for the fork that reuses it, since that may be lost. */
static void sweep(FamilyGate *gate) {
        ARRAY_FOREACH(pid, &gate->gone)
                (void) set_marks(gate, *pid, 0);
        gate->gone.count = 0;

        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (now_ns - gate->swept_ns < SWEEP_INTERVAL_NS)
                return;
        gate->swept_ns = now_ns;
        ID_MAP_FOREACH(member, &gate->members)
                if (kill((pid_t) member->key, 0) < 0 && errno == ESRCH)
                        (void) ARRAY_APPEND(&gate->gone, (uint32_t) member->key);
        if (TAKE_GENERIC(gate->has_missed_forks, false))
                find_missed_children(gate);
}

static void note_fork(PerfRecord *perf, void *userdata) {
        FamilyGate *gate = userdata;
        _cleanup_(record_freep) CapturedRecord *record = NULL;
        if (perf->header.type != PERF_RECORD_FORK)
                return;

        int r = sideband_decode(perf, &record, &(uint64_t){ 0 });
        if (record && record->pid != record->fork.parent_pid)
                r = ARRAY_APPEND(&gate->forks, (Fork){ .time_ns = record->time_ns,
                                                       .pid = record->pid,
                                                       .parent_pid = record->fork.parent_pid });
        gate->has_missed_forks |= r < 0;
}

static int compare_time(const void *a, const void *b) {
        return CMP(((const Fork *) a)->time_ns, ((const Fork *) b)->time_ns);
}

void family_gate_follow(FamilyGate *gate, PerfStream *sideband, bool forks_were_lost) {
        gate->program->bss->gate.is_settled = true;
        gate->has_missed_forks |= forks_were_lost;
        sweep(gate);

        /* A child's records may lie in another CPU's ring than its fork. */
        gate->forks.count = 0;
        perf_stream_preview(sideband, note_fork, gate);
        ARRAY_SORT(&gate->forks, compare_time);
        ARRAY_FOREACH(fork, &gate->forks) {
                uint8_t marks = family_gate_marks(gate, fork->parent_pid);
                gate->has_missed_forks |= set_marks(gate, fork->pid, marks) < 0;
                if (marks != 0)
                        pid_list_remove(&gate->gone, fork->pid);
        }
}

void family_gate_note_sample(FamilyGate *gate, uint32_t pid, int64_t time_ns, uint8_t marks) {
        if (pid == 0 || (family_gate_marks(gate, pid) & marks) == marks)
                return;

        ARRAY_FOREACH(fork, &gate->forks)
                if (fork->pid == pid && fork->time_ns > time_ns)
                        return;
        (void) family_gate_mark(gate, pid, marks);
}

#include "daemon/capture/allocations/members.h"

#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "daemon/capture/sampler/cgroup-watch.h"
#include "daemon/capture/sampler/family-walk.h"

/* A move between cgroups gives no record. */
#define SURVEY_INTERVAL_NS (500 * NS_PER_MS)
/* Only for forks whose records were lost. It reads a file for each thread. */
#define WALK_INTERVAL_NS (10 * NS_PER_SEC)
#define GONE UINT64_MAX

typedef struct Birth {
        int64_t time_ns;
        uint32_t pid, parent_pid; /* the second is 0 for an exec, which may come after a move into scope */
} Birth;

struct Members {
        Scope scope;
        IdMap by_pid;
        ARRAY(Birth) births;
        CgroupWatch *cgroups; /* or NULL */
        IdMap cgroup_fds;     /* by id; one more than the descriptor */
        int64_t survey_due_ns, walk_due_ns;
        bool has_changed;
};

void members_free(Members *members) {
        if (!members)
                return;
        cgroup_watch_free(members->cgroups);
        ID_MAP_FOREACH(entry, &members->cgroup_fds)
                close((int) entry->number - 1);
        id_map_deinit(&members->cgroup_fds);
        ID_MAP_FOREACH(entry, &members->by_pid)
                free(entry->pointer);
        id_map_deinit(&members->by_pid);
        ARRAY_DEINIT(&members->births);
        scope_deinit(&members->scope);
        free(members);
}
DEFINE_CLEANUP(Members *, members_free)

static uint64_t read_start_ticks(uint32_t pid) {
        ProcessStat stat;
        return procfs_read_stat(pid, &stat) < 0 ? GONE : stat.start_ticks;
}

static void leave(Members *members, uint32_t pid) {
        Member *member = id_map_remove(&members->by_pid, pid);

        members->has_changed |= member != NULL;
        free(member);
}

/* One that is gone already joins too, for the sake of its children. Returns whether it is new. */
static int join(Members *members, uint32_t pid, bool is_descendant) {
        Member *known = id_map_get(&members->by_pid, pid);
        if (known) {
                known->is_descendant |= is_descendant;
                return 0;
        }

        _cleanup_free_ Member *member = malloc(sizeof *member);
        if (!member || id_map_put(&members->by_pid, pid, member) < 0)
                return -ENOMEM;
        *TAKE_PTR(member) =
                (Member){ .pid = pid, .is_descendant = is_descendant, .start_ticks = read_start_ticks(pid) };
        members->has_changed = true;
        return 1;
}

/* NULL also if another process has its pid now. */
static Member *find(const Members *members, uint32_t pid) {
        Member *member = id_map_get(&members->by_pid, pid);
        uint64_t start_ticks = member ? read_start_ticks(pid) : GONE;

        return start_ticks == GONE || start_ticks == member->start_ticks ? member : NULL;
}

static bool is_in_cgroups(const Members *members, uint32_t pid) {
        _cleanup_free_ char *path = NULL;
        return members->cgroups && procfs_read_cgroup(pid, &path) >= 0 &&
               scope_takes_cgroup(&members->scope, path);
}

void members_observe(Members *members, const CapturedRecord *record) {
        Member *member = id_map_get(&members->by_pid, record->pid);
        Birth birth = { .time_ns = record->time_ns, .pid = record->pid };

        if (record->kind == RECORD_FORK && record->fork.parent_pid != record->pid) {
                birth.parent_pid = record->fork.parent_pid;
                (void) ARRAY_APPEND(&members->births, birth);
        } else if (!member) {
                if (record->kind == RECORD_EXEC && members->cgroups)
                        (void) ARRAY_APPEND(&members->births, birth);
        } else if (record->kind == RECORD_EXEC ||
                   (record->kind == RECORD_MAPPING && record->mapping.report.inode != 0)) {
                member->mappings++;
                members->has_changed = true;
        } else if (record->kind == RECORD_EXIT && record->tid == record->pid) {
                member->main_exits++;
                members->has_changed = true;
        }
}

static int compare_births(const void *a, const void *b) {
        return CMP(((const Birth *) a)->time_ns, ((const Birth *) b)->time_ns);
}

static void take_births(Members *members) {
        ARRAY_SORT(&members->births, compare_births);
        ARRAY_FOREACH(birth, &members->births) {
                Member *parent = find(members, birth->parent_pid);
                bool is_descendant = parent && parent->is_descendant;

                if (parent)
                        parent->forks++;
                members->has_changed |= parent != NULL;
                if (!find(members, birth->pid))
                        leave(members, birth->pid);
                if (is_descendant ||
                    ((parent || birth->parent_pid == 0) && is_in_cgroups(members, birth->pid)))
                        (void) join(members, birth->pid, is_descendant);
        }
        members->births.count = 0;
}

static int list_cgroups(Members *members, IdMap *pids) {
        _cleanup_(pid_list_deinit) PidList listed = { 0 };

        if (members->cgroups)
                (void) cgroup_watch_scan(members->cgroups, &(Error){ 0 });
        ID_MAP_FOREACH(entry, &members->cgroup_fds)
                if (cgroup_list_processes((int) entry->number - 1, &listed) < 0)
                        return -ENOMEM;
        ARRAY_FOREACH(pid, &listed)
                if (id_map_put_number(pids, *pid, true) < 0)
                        return -ENOMEM;
        return 0;
}

static int survey(Members *members) {
        _cleanup_(id_map_deinit) IdMap in_cgroups = { 0 };
        _cleanup_(pid_list_deinit) PidList left = { 0 };

        if (list_cgroups(members, &in_cgroups) < 0)
                return -ENOMEM;
        ID_MAP_FOREACH(entry, &members->by_pid) {
                const Member *member = entry->pointer;
                bool stays = member->start_ticks != GONE &&
                             (member->is_descendant ? access(proc_path(member->pid, ".").text, F_OK) >= 0
                                                    : id_map_get_number(&in_cgroups, member->pid));
                if (!stays && ARRAY_APPEND(&left, member->pid) < 0)
                        return -ENOMEM;
        }
        ARRAY_FOREACH(pid, &left)
                leave(members, *pid);
        ID_MAP_FOREACH(entry, &in_cgroups)
                if (join(members, (uint32_t) entry->key, false) < 0)
                        return -ENOMEM;
        return 0;
}

static int join_descendant(uint32_t pid, void *userdata, Error *error) {
        return join(userdata, pid, true);
}

static int walk_family(Members *members, const PidList *roots) {
        _cleanup_(pid_list_deinit) PidList found = { 0 };
        return family_walk(roots, join_descendant, members, &(Error){ 0 }, &found);
}

static int walk_again(Members *members) {
        _cleanup_(pid_list_deinit) PidList roots = { 0 };

        ARRAY_FOREACH(pid, &members->scope.pids) {
                const Member *root = find(members, *pid);
                if (root && root->is_descendant && ARRAY_APPEND(&roots, *pid) < 0)
                        return -ENOMEM;
        }
        return walk_family(members, &roots);
}

bool members_update(Members *members) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        take_births(members);
        if (now_ns >= members->survey_due_ns && survey(members) >= 0)
                members->survey_due_ns = now_ns + SURVEY_INTERVAL_NS;
        if (now_ns >= members->walk_due_ns && walk_again(members) >= 0)
                members->walk_due_ns = now_ns + WALK_INTERVAL_NS;
        return TAKE_GENERIC(members->has_changed, false);
}

bool members_have(Members *members, uint32_t pid) {
        const Member *member = find(members, pid);
        return (member && member->is_descendant) || is_in_cgroups(members, pid);
}

static int compare_ages(const void *a, const void *b) {
        const Member *left = a, *right = b;
        return CMP(left->start_ticks, right->start_ticks) ?: CMP(left->pid, right->pid);
}

int members_list(const Members *members, MemberList *ret) {
        MemberList list = { 0 };

        if (ARRAY_RESERVE(&list, members->by_pid.count + 1) < 0)
                return -ENOMEM;
        ID_MAP_FOREACH(entry, &members->by_pid)
                list.items[list.count++] = *(const Member *) entry->pointer;
        ARRAY_SORT(&list, compare_ages);
        *ret = list;
        return 0;
}

static int on_cgroup_added(uint64_t id, int dir_fd, void *userdata, Error *error) {
        Members *members = userdata;
        _cleanup_close_ int fd = fcntl(dir_fd, F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
                return negative_errno();

        int r = id_map_put_number(&members->cgroup_fds, id, (uint64_t) fd + 1);
        if (r >= 0)
                TAKE_FD(fd);
        return r;
}

static void on_cgroup_removed(uint64_t id, void *userdata) {
        Members *members = userdata;
        uint64_t number = id_map_get_number(&members->cgroup_fds, id);

        if (number > 0)
                close((int) number - 1);
        id_map_remove(&members->cgroup_fds, id);
}

int members_new(const Scope *scope, Error *error, Members **ret) {
        _cleanup_(members_freep) Members *members = calloc(1, sizeof *members);
        if (!members)
                return -ENOMEM;

        int r = scope_copy(scope, &members->scope) ?: walk_family(members, &scope->pids);
        if (r >= 0 && scope_has_cgroups(scope))
                r = cgroup_watch_new(scope,
                                     &(CgroupHandlers){ .on_added = on_cgroup_added,
                                                        .on_removed = on_cgroup_removed,
                                                        .userdata = members },
                                     error, &members->cgroups);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(members);
        return 0;
}

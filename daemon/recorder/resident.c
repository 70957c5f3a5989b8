#include "daemon/recorder/resident.h"

#include <fcntl.h>

#include "daemon/base/cgroup-names.h"
#include "daemon/recorder/holding-cgroups.h"
#include "daemon/recorder/memory-groups.h"

/* The tick comes a little early. */
#define ROUND_NS (900 * NS_PER_MS)
/* In a round, of those that have not stirred. The others are no more than the records that stirred them. */
#define MAX_QUIET_PROCESSES 32
#define MAX_QUIET_GROUPS 4
/* A busy cgroup may also grow in ways that its processes do not show, as by files in a tmpfs. */
#define BUSY_GROUP_REST 5
/* Beside a pid, in the chunker. */
#define GROUP_SUBJECT (UINT64_C(1) << 63)

typedef struct Watched {
        uint32_t pid;
        bool is_empty; /* a kernel thread, or gone: its samples mean nothing */
        Pace pace;
        uint64_t told_bytes; /* the chunker has these, with that serial's names */
        uint64_t serial;
        Membership groups; /* while it holds anything */
} Watched;

typedef struct Reading {
        int64_t time_ns;
        uint64_t subject; /* a pid, or a group's key */
        bool is_of_group;
        uint64_t bytes;
} Reading;

struct Resident {
        ResidentOptions options;
        uint64_t page_bytes;
        ARRAY(Watched) watched;
        IdMap place_by_pid;    /* an index + 1 */
        IdMap inherited_names; /* by pid: what runtimes told the recording before */
        MemoryGroups groups;
        ARRAY(Reading) readings; /* in order of time */
        size_t first_reading;
        uint32_t round;
        int64_t round_ns;
        size_t next_quiet; /* where the last round ran out of its readings */
        bool roles_have_changed;
};

int resident_new(const ResidentOptions *options, Resident **ret) {
        Resident *resident = malloc(sizeof *resident);
        if (!resident)
                return -ENOMEM;

        *resident = (Resident){ .options = *options,
                                .page_bytes = (uint64_t) sysconf(_SC_PAGESIZE),
                                .groups = { .scope = options->scope, .root = cgroup_find_root() } };
        *ret = resident;
        return 0;
}

void resident_free(Resident *resident) {
        if (!resident)
                return;
        ARRAY_DEINIT(&resident->watched);
        ARRAY_DEINIT(&resident->readings);
        id_map_deinit(&resident->place_by_pid);
        ID_MAP_FOREACH(entry, &resident->inherited_names)
                free(entry->pointer);
        id_map_deinit(&resident->inherited_names);
        memory_groups_deinit(&resident->groups);
        free(resident);
}

/* Or NULL. */
static const char *find_runtimes_name(const Resident *resident, uint32_t pid, int64_t time_ns) {
        const JitCode *jit = runtimes_find(resident->options.runtimes, pid, time_ns);
        return (jit ? jit_code_process_name(jit) : NULL) ?: id_map_get(&resident->inherited_names, pid);
}

static void drop_inherited_name(Resident *resident, uint32_t pid) {
        free(id_map_remove(&resident->inherited_names, pid));
}

int resident_inherit_names(Resident *resident, const Resident *predecessor, int64_t now_ns) {
        if (!resident || !predecessor)
                return 0;

        ARRAY_FOREACH(watched, &predecessor->watched) {
                const char *name = find_runtimes_name(predecessor, watched->pid, now_ns);
                if (!name)
                        continue;

                _cleanup_free_ char *copy = strdup(name);
                if (!copy || id_map_put(&resident->inherited_names, watched->pid, copy) < 0)
                        return -ENOMEM;
                (void) TAKE_PTR(copy);
        }
        return 0;
}

static void lose(const Resident *resident) {
        resident->options.losses->by_reason[LOSS_NO_MEMORY].other_records++;
}

static Watched *find_watched(const Resident *resident, uint32_t pid) {
        uint64_t place = id_map_get_number(&resident->place_by_pid, pid);
        return place > 0 ? &resident->watched.items[place - 1] : NULL;
}

static const LiveProcess *find_living(const Resident *resident, uint32_t pid) {
        const LiveProcess *process = id_map_get(&resident->options.processes->processes, pid);
        return process && process->threads.count > 0 ? process : NULL;
}

/* No record tells of a move to another cgroup. */
static bool has_left_scope(const Resident *resident, const LiveProcess *process, uint32_t tid) {
        const Scope *scope = cgroups_that_hold(resident->options.scope, process);
        _cleanup_free_ char *cgroup = NULL;

        return scope && (procfs_read_cgroup(tid, &cgroup) < 0 || !scope_takes_cgroup(scope, cgroup));
}

/* statm gives counters, where maps, smaps and even stat may wait for the process. */
static uint64_t read_process(const Resident *resident, uint32_t pid) {
        const LiveProcess *process = find_living(resident, pid);
        if (!process)
                return 0;

        /* A main thread that has exited shows no memory. */
        uint32_t tid = id_map_get(&process->threads, pid)
                               ? pid
                               : (uint32_t) id_map_next(&process->threads, NULL)->key;
        if (has_left_scope(resident, process, tid))
                return 0;

        _cleanup_close_ int fd = open(proc_path(tid, "statm").text, O_RDONLY | O_CLOEXEC);
        char text[160] = "";
        if (fd < 0 || read(fd, text, sizeof text - 1) < 0)
                return 0;
        return strtoull(text + strcspn(text, " "), NULL, 10) * resident->page_bytes;
}

static void tell_group(const Resident *resident, const MemoryGroup *group, int64_t time_ns, uint64_t bytes) {
        unsigned roles = memory_group_roles(group);
        const ResidentLevel level = {
                .subject = group->key | GROUP_SUBJECT,
                .holder = { .groups = roles | LEVEL_OF_CGROUP,
                            .name = "",
                            .program = "",
                            .cgroup = group->path },
                .bytes = roles ? bytes : 0,
        };
        chunker_set_level(resident->options.chunker, time_ns, &level);
}

/* Returns whether its figure is news. */
static bool read_group(Resident *resident, MemoryGroup *group) {
        bool was_read = group->was_read, was_readable = group->is_readable;
        bool is_news = pace_note(&group->pace, resident->round, memory_group_read(&resident->groups, group));

        resident->roles_have_changed |= was_read && was_readable != group->is_readable;
        return is_news;
}

static void leave_groups(Resident *resident, Membership groups, int64_t time_ns) {
        MemoryGroup *both[] = { groups.unit, groups.container };

        FOREACH_ARRAY(each, both, ELEMENTSOF(both)) {
                MemoryGroup *group = *each;
                if (!group)
                        continue;
                if (group->references == 1)
                        tell_group(resident, group, time_ns, 0);
                memory_groups_leave(&resident->groups, group);
        }
}

static void stir_groups(Membership groups) {
        if (groups.unit)
                pace_stir(&groups.unit->pace);
        if (groups.container)
                pace_stir(&groups.container->pace);
}

/* A new group is read at once: until then, nobody knows whether it has a figure for its processes. */
static Membership join_groups(Resident *resident, const char *cgroup, int64_t time_ns) {
        Membership groups = { 0 };

        int r = memory_groups_join(&resident->groups, cgroup, &groups);
        if (r < 0)
                lose(resident);
        resident->roles_have_changed |= r > 0;

        MemoryGroup *both[] = { groups.unit, groups.container };
        FOREACH_ARRAY(each, both, ELEMENTSOF(both))
                if (*each && !(*each)->was_read && read_group(resident, *each))
                        tell_group(resident, *each, time_ns, (*each)->pace.bytes);
        return groups;
}

static void tell_process(Resident *resident, Watched *watched, int64_t time_ns, uint64_t bytes) {
        const LiveProcess *process = bytes > 0 ? find_living(resident, watched->pid) : NULL;
        ResidentLevel level = { .subject = watched->pid, .pid = watched->pid, .bytes = process ? bytes : 0 };
        Membership before = watched->groups;
        bool moves = !process || watched->told_bytes == 0 || watched->serial != process->serial;

        if (moves)
                watched->groups =
                        process ? join_groups(resident, process->cgroup, time_ns) : (Membership){ 0 };
        if (level.bytes != watched->told_bytes) {
                stir_groups(before);
                stir_groups(watched->groups);
        }
        if (process) {
                level.holder = (Holder){
                        .groups = (memory_group_roles(watched->groups.unit) & LEVEL_IN_UNIT) |
                                  (memory_group_roles(watched->groups.container) & LEVEL_IN_CONTAINER),
                        .name = find_runtimes_name(resident, process->pid, time_ns) ?: process->name.text,
                        .program = process->name.text,
                        .cgroup = process->cgroup ?: "",
                };
                watched->serial = process->serial;
        }
        watched->told_bytes = level.bytes;
        chunker_set_level(resident->options.chunker, time_ns, &level);
        if (moves)
                leave_groups(resident, before, time_ns);
}

static void tell_all_again(Resident *resident, int64_t time_ns) {
        ID_MAP_FOREACH(entry, &resident->groups.by_key) {
                const MemoryGroup *group = entry->pointer;
                tell_group(resident, group, time_ns, group->pace.bytes);
        }
        ARRAY_FOREACH(watched, &resident->watched)
                tell_process(resident, watched, time_ns, watched->told_bytes);
}

void resident_advance(Resident *resident, int64_t until_ns) {
        if (!resident)
                return;

        while (resident->first_reading < resident->readings.count &&
               resident->readings.items[resident->first_reading].time_ns < until_ns) {
                const Reading *reading = &resident->readings.items[resident->first_reading++];
                const MemoryGroup *group =
                        reading->is_of_group ? id_map_get(&resident->groups.by_key, reading->subject) : NULL;
                Watched *watched =
                        reading->is_of_group ? NULL : find_watched(resident, (uint32_t) reading->subject);

                if (group)
                        tell_group(resident, group, reading->time_ns, reading->bytes);
                else if (watched)
                        tell_process(resident, watched, reading->time_ns, reading->bytes);
                if (TAKE_GENERIC(resident->roles_have_changed, false))
                        tell_all_again(resident, reading->time_ns);
        }
}

static void keep_reading(Resident *resident, Reading reading) {
        if (ARRAY_APPEND(&resident->readings, reading) < 0)
                lose(resident);
}

static void hasten_group(const Resident *resident, MemoryGroup *group, bool has_changed) {
        if (group && has_changed)
                pace_stir(&group->pace);
        else if (group)
                group->pace.due = MIN(group->pace.due, resident->round + BUSY_GROUP_REST);
}

/* One that is unchanged is passed on too: its runtime may have told its name since. */
static void read_watched(Resident *resident, Watched *watched, int64_t now_ns) {
        bool was_stirred = pace_is_stirred(&watched->pace);
        bool has_changed = pace_note(&watched->pace, resident->round, read_process(resident, watched->pid));

        watched->is_empty = watched->pace.bytes == 0;
        if (was_stirred || has_changed) {
                hasten_group(resident, watched->groups.unit, has_changed);
                hasten_group(resident, watched->groups.container, has_changed);
        }
        keep_reading(resident,
                     (Reading){ .time_ns = now_ns, .subject = watched->pid, .bytes = watched->pace.bytes });
}

static bool takes_turn(const Resident *resident, const Pace *pace, size_t *quiet_left) {
        if (pace_is_stirred(pace))
                return true;
        if (pace->due > resident->round || *quiet_left == 0)
                return false;
        (*quiet_left)--;
        return true;
}

static void read_processes(Resident *resident, int64_t now_ns) {
        size_t quiet_left = MAX_QUIET_PROCESSES, count = resident->watched.count,
               first = resident->next_quiet;

        for (size_t i = 0; i < count; i++) {
                size_t place = (first + i) % count;
                resident->next_quiet = quiet_left > 0 ? place + 1 : resident->next_quiet;
                if (takes_turn(resident, &resident->watched.items[place].pace, &quiet_left))
                        read_watched(resident, &resident->watched.items[place], now_ns);
        }
}

/* The quiet one that has waited longest is never passed over. */
static void read_groups(Resident *resident, int64_t now_ns) {
        size_t quiet_left = MAX_QUIET_GROUPS;
        uint32_t earliest = UINT32_MAX;

        ID_MAP_FOREACH(entry, &resident->groups.by_key)
                earliest = MIN(earliest, ((MemoryGroup *) entry->pointer)->pace.due ?: UINT32_MAX);
        ID_MAP_FOREACH(entry, &resident->groups.by_key) {
                MemoryGroup *group = entry->pointer;
                if (group->pace.due <= earliest && takes_turn(resident, &group->pace, &quiet_left) &&
                    read_group(resident, group))
                        keep_reading(resident, (Reading){ .time_ns = now_ns,
                                                          .subject = group->key,
                                                          .is_of_group = true,
                                                          .bytes = group->pace.bytes });
        }
}

void resident_read(Resident *resident, int64_t now_ns) {
        if (!resident || now_ns - resident->round_ns < ROUND_NS)
                return;

        if (resident->first_reading > 0) {
                Reading *readings = resident->readings.items;
                resident->readings.count -= resident->first_reading;
                memmove(readings, readings + TAKE_GENERIC(resident->first_reading, 0),
                        resident->readings.count * sizeof *readings);
        }
        resident->round++;
        resident->round_ns = now_ns;
        read_processes(resident, now_ns);
        read_groups(resident, now_ns);
}

void resident_forget(Resident *resident, uint32_t pid, int64_t time_ns) {
        Watched *watched = resident ? find_watched(resident, pid) : NULL;
        if (!watched)
                return;

        tell_process(resident, watched, time_ns, 0);
        *watched = resident->watched.items[--resident->watched.count];
        (void) id_map_put_number(&resident->place_by_pid, watched->pid,
                                 (uint64_t) (watched - resident->watched.items) + 1);
        (void) id_map_remove(&resident->place_by_pid, pid);
        drop_inherited_name(resident, pid);
}

/* One that was there before has held its memory all along, and most likely sleeps. */
static void watch(Resident *resident, const CapturedRecord *record) {
        if (ARRAY_RESERVE(&resident->watched, resident->watched.count + 1) < 0 ||
            id_map_put_number(&resident->place_by_pid, record->pid, resident->watched.count + 1) < 0) {
                lose(resident);
                return;
        }

        Watched *watched = &resident->watched.items[resident->watched.count++];
        *watched = (Watched){ .pid = record->pid };
        if (record->kind != RECORD_SNAPSHOT)
                return;

        uint64_t bytes = read_process(resident, record->pid);
        uint32_t rest = pace_longest_rest(bytes);
        watched->pace =
                (Pace){ .bytes = bytes, .rest = rest, .due = resident->round + 1 + record->pid % rest };
        watched->is_empty = bytes == 0;
        tell_process(resident, watched, record->time_ns, bytes);
}

/* A new name or cgroup waits for the next reading, since a process can change its name without end. */
void resident_observe(Resident *resident, const CapturedRecord *record) {
        if (!resident || record_is_wait(record))
                return;

        const LiveProcess *process = find_living(resident, record->pid);
        Watched *watched = find_watched(resident, record->pid);
        if (record->kind == RECORD_EXEC || (!watched && record->kind != RECORD_SNAPSHOT))
                drop_inherited_name(resident, record->pid);
        if (!process)
                resident_forget(resident, record->pid, record->time_ns);
        else if (!watched)
                watch(resident, record);
        else if (record->kind == RECORD_EXEC) {
                tell_process(resident, watched, record->time_ns, 0);
                watched->pace = (Pace){ 0 };
        } else if (!watched->is_empty || record->kind != RECORD_SAMPLE)
                pace_stir(&watched->pace);
}

void resident_doubt_all(Resident *resident) {
        if (resident)
                ARRAY_FOREACH(watched, &resident->watched)
                        watched->pace.due = MIN(watched->pace.due, resident->round + 1);
}

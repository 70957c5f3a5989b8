#include "daemon/capture/sampler/cgroup-watch.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "common/base/io.h"
#include "daemon/base/cgroup-names.h"
#include "daemon/base/procfs.h"

/* A user can nest delegated groups without end. The BPF program looks no deeper either. */
#define MAX_DEPTH 32

struct CgroupWatch {
        Scope scope;
        CgroupHandlers handlers;
        const char *root;
        int inotify_fd;
        IdMap groups, watches; /* each to the number of the last scan that saw it */
        IdMap outer_paths;     /* by watch, of the groups that are not in scope */
        int64_t missed;        /* removals that were told, less those of groups that were found */
        uint64_t scan_number;
        bool settled; /* the last scan found all that there was */
        bool arrivals;
};

int cgroup_watch_new(const Scope *scope, const CgroupHandlers *handlers, Error *error, CgroupWatch **ret) {
        _cleanup_(cgroup_watch_freep) CgroupWatch *watch = malloc(sizeof *watch);
        if (!watch)
                return -ENOMEM;

        *watch = (CgroupWatch){ .handlers = *handlers,
                                .root = cgroup_find_root(),
                                .inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK) };
        if (watch->inotify_fd < 0)
                return error_set(
                        error, errno,
                        "cannot watch for new cgroups: %m. Raise the sysctl fs.inotify.max_user_instances.");
        if (!watch->root)
                return error_set(
                        error, -ENOTSUP,
                        "a unit, cgroup or container scope needs cgroup v2, which is not mounted at "
                        "/sys/fs/cgroup. Boot with systemd.unified_cgroup_hierarchy=1, or use --pid.");
        if (scope_copy(scope, &watch->scope) < 0)
                return -ENOMEM;
        *ret = TAKE_PTR(watch);
        return 0;
}

void cgroup_watch_free(CgroupWatch *watch) {
        if (!watch)
                return;
        scope_deinit(&watch->scope);
        closep(&watch->inotify_fd);
        id_map_deinit(&watch->groups);
        id_map_deinit(&watch->watches);
        ID_MAP_FOREACH(entry, &watch->outer_paths)
                free(entry->pointer);
        id_map_deinit(&watch->outer_paths);
        free(watch);
}

int cgroup_watch_fd(const CgroupWatch *watch) {
        return watch->inotify_fd;
}

bool cgroup_watch_take_arrivals(CgroupWatch *watch) {
        return TAKE_GENERIC(watch->arrivals, false);
}

uint64_t cgroup_watch_take_missed(CgroupWatch *watch) {
        return watch->missed > 0 ? (uint64_t) TAKE_GENERIC(watch->missed, 0) : 0;
}

size_t cgroup_watch_count(const CgroupWatch *watch) {
        return watch->groups.count;
}

static DIR *open_group(int parent_fd, const char *name) {
        _cleanup_close_ int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        DIR *dir = fd < 0 ? NULL : fdopendir(fd);
        if (dir)
                TAKE_FD(fd);
        return dir;
}

static const char *next_subgroup(DIR *dir) {
        for (const struct dirent *entry; (entry = readdir(dir));)
                if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
                        return entry->d_name;
        return NULL;
}

static int note_match(CgroupWatch *watch, int dir_fd, Error *error) {
        struct stat status;
        if (fstat(dir_fd, &status) < 0)
                return 0;

        /* A group's id is its folder's inode number. */
        bool known = id_map_get_number(&watch->groups, status.st_ino);
        int r = known ? 0 : watch->handlers.on_added(status.st_ino, dir_fd, watch->handlers.userdata, error);
        if (r >= 0)
                r = id_map_put_number(&watch->groups, status.st_ino, watch->scan_number);
        if (r < 0)
                watch->handlers.on_removed(status.st_ino, watch->handlers.userdata);
        return r;
}

static int keep_outer_path(CgroupWatch *watch, uint64_t descriptor, const char *folder) {
        if (id_map_get(&watch->outer_paths, descriptor))
                return 0;

        _cleanup_free_ char *path = strdup(folder + strlen(watch->root));
        if (!path || id_map_put(&watch->outer_paths, descriptor, path) < 0)
                return -ENOMEM;
        TAKE_PTR(path);
        return 0;
}

static int add_watch(CgroupWatch *watch, const char *folder, bool in_scope, Error *error) {
        int descriptor = inotify_add_watch(watch->inotify_fd, folder,
                                           IN_CREATE | IN_DELETE | IN_ONLYDIR | (in_scope ? IN_MODIFY : 0));
        if (descriptor >= 0) {
                int r = id_map_put_number(&watch->watches, (uint64_t) descriptor, watch->scan_number);
                return r < 0 || in_scope ? r : keep_outer_path(watch, (uint64_t) descriptor, folder);
        }
        if (errno == ENOENT)
                return 0;
        return error_set(error, errno,
                         "cannot watch %s for new cgroups: %m. Raise the sysctl fs.inotify.max_user_watches.",
                         folder);
}

static bool tells_of_removed_match(const CgroupWatch *watch, const struct inotify_event *event,
                                   const char *name) {
        const char *parent = id_map_get(&watch->outer_paths, (uint64_t) event->wd);
        char path[PATH_MAX];

        return parent && event->mask == (IN_DELETE | IN_ISDIR) &&
               (size_t) snprintf(path, sizeof path, "%s/%s", parent, name) < sizeof path &&
               scope_takes_cgroup(&watch->scope, path);
}

/* Returns whether groups may have come or gone. */
static bool read_events(CgroupWatch *watch) {
        uint8_t events[4 * KIB];
        bool changed = false;

        for (ssize_t size; (size = read(watch->inotify_fd, events, sizeof events)) > 0;)
                for (Cursor cursor = cursor_make(events, (size_t) size, 0); cursor_remaining(&cursor) > 0;) {
                        struct inotify_event event;
                        cursor_copy(&cursor, &event, sizeof event);
                        Cursor padded_name = cursor_split(&cursor, event.len);
                        const char *name = cursor_string(&padded_name);
                        watch->missed +=
                                (event.mask & IN_Q_OVERFLOW) || tells_of_removed_match(watch, &event, name);
                        if (event.mask & IN_IGNORED) /* a watch's last */
                                free(id_map_remove(&watch->outer_paths, (uint64_t) event.wd));
                        changed |= event.mask != IN_MODIFY;
                        watch->arrivals |= (event.mask & IN_Q_OVERFLOW) || streq(name, "cgroup.procs");
                }
        return changed;
}

/* `folder` has room for PATH_MAX, and is as it was when this returns. */
static int visit(CgroupWatch *watch, char *folder, unsigned depth, bool in_scope, Error *error) {
        _cleanup_(closedirp) DIR *dir = open_group(AT_FDCWD, folder);
        if (!dir)
                return 0;

        bool topmost = !in_scope &&
                       scope_takes_cgroup(&watch->scope, depth == 0 ? "/" : folder + strlen(watch->root));
        in_scope |= topmost;

        /* The watch comes before the listing, so that no group slips between. */
        int result = add_watch(watch, folder, in_scope, error);
        if (topmost)
                result = note_match(watch, dirfd(dir), error) ?: result;

        size_t length = strlen(folder);
        for (const char *name; depth + 1 < MAX_DEPTH && (name = next_subgroup(dir));) {
                if ((size_t) snprintf(folder + length, PATH_MAX - length, "/%s", name) < PATH_MAX - length) {
                        int r = visit(watch, folder, depth + 1, in_scope, error);
                        result = r < 0 ? r : result;
                }
                folder[length] = 0;
        }
        return result;
}

static bool take_stale(CgroupWatch *watch, IdMap *map, uint64_t *ret_key) {
        ID_MAP_FOREACH(entry, map)
                if (entry->number != watch->scan_number) {
                        *ret_key = entry->key;
                        id_map_remove(map, entry->key);
                        return true;
                }
        return false;
}

int cgroup_watch_scan(CgroupWatch *watch, Error *error) {
        char folder[PATH_MAX];

        if (!read_events(watch) && watch->settled)
                return 0;

        watch->scan_number++;
        (void) snprintf(folder, sizeof folder, "%s", watch->root);
        int r = visit(watch, folder, 0, false, error);
        watch->settled = r >= 0;

        for (uint64_t id; take_stale(watch, &watch->groups, &id); watch->missed--)
                watch->handlers.on_removed(id, watch->handlers.userdata);
        /* cgroupfs keeps a removed group in memory for as long as it is watched. */
        for (uint64_t descriptor; take_stale(watch, &watch->watches, &descriptor);)
                (void) inotify_rm_watch(watch->inotify_fd, (int) descriptor);
        return r;
}

static int list_below(int parent_fd, const char *name, unsigned depth, PidList *pids) {
        _cleanup_(closedirp) DIR *dir = open_group(parent_fd, name);
        if (!dir)
                return 0;
        if (procfs_read_pid_file(dirfd(dir), "cgroup.procs", pids) == -ENOMEM)
                return -ENOMEM;

        for (const char *subgroup; depth + 1 < MAX_DEPTH && (subgroup = next_subgroup(dir));)
                if (list_below(dirfd(dir), subgroup, depth + 1, pids) < 0)
                        return -ENOMEM;
        return 0;
}

int cgroup_list_processes(int dir_fd, PidList *pids) {
        return list_below(dir_fd, ".", 0, pids);
}

int64_t cgroup_used_ns(int dir_fd) {
        _cleanup_free_ char *text = NULL;
        const char *number = read_text_file(dir_fd, "cpu.stat", 4 * KIB, &text) < 0
                                     ? NULL
                                     : startswith(text, "usage_usec ");

        return number ? strtoll(number, NULL, 10) * NS_PER_US : 0;
}

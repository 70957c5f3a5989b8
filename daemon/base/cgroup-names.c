#include "daemon/base/cgroup-names.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/base/io.h"
#include "common/base/paths.h"

/* Ids are never used again, so the table starts over when it has this many. */
#define MAX_NAMES 1024

void cgroup_names_deinit(CgroupNames *names) {
        ID_MAP_FOREACH(entry, &names->path_by_id)
                free(entry->pointer);
        id_map_deinit(&names->path_by_id);
}

const char *cgroup_names_find(const CgroupNames *names, uint64_t id) {
        return id_map_get(&names->path_by_id, id);
}

const char *cgroup_find_root(void) {
        static const char *const roots[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };
        struct statfs status;

        FOREACH_ARRAY(root, roots, ELEMENTSOF(roots))
                if (statfs(*root, &status) >= 0 && status.f_type == CGROUP2_SUPER_MAGIC)
                        return *root;
        return NULL;
}

/* A group's id is its folder's inode number. A path with ".." lies outside our cgroup namespace. */
static uint64_t cgroup_id_of(const char *path) {
        const char *root = cgroup_find_root();
        _cleanup_free_ char *folder =
                root && !strstr(path, "/..") ? path_join(root, path + (path[0] == '/')) : NULL;
        struct stat status;

        return folder && stat(folder, &status) >= 0 ? status.st_ino : 0;
}

/* Else the perf back end's ids are those of a version 1 hierarchy. */
static bool ids_are_unified(void) {
        _cleanup_free_ char *text = NULL;
        return read_text_file(AT_FDCWD, "/proc/self/cgroup", MIB, &text) >= 0 && !strstr(text, "perf_event");
}

void cgroup_names_learn(CgroupNames *names, uint64_t id, const char *path) {
        if (id == 0 || cgroup_names_find(names, id) || cgroup_id_of(path) != id || !ids_are_unified())
                return;
        if (names->path_by_id.count >= MAX_NAMES)
                cgroup_names_deinit(names);

        char *copy = strdup(path);
        if (copy && id_map_put(&names->path_by_id, id, copy) < 0)
                free(copy);
}

bool cgroup_has_other_id(const char *path, uint64_t id) {
        uint64_t own_id = cgroup_id_of(path);
        return own_id != 0 && own_id != id && ids_are_unified();
}

#include "daemon/recorder/memory-groups.h"

#include <fcntl.h>

#include "common/base/hash.h"
#include "common/base/io.h"
#include "common/base/paths.h"
#include "common/store/levels.h"

#define MAX_STAT_BYTES (64 * KIB)

void memory_groups_deinit(MemoryGroups *groups) {
        ID_MAP_FOREACH(entry, &groups->by_key)
                free(entry->pointer);
        id_map_deinit(&groups->by_key);
}

/* These give how much of the path leads to the group, or 0 if it has none. */
static size_t unit_length(const char *path) {
        Bytes unit = cgroup_path_unit(path);
        return unit.size > 0 ? (size_t) ((const char *) unit.data - path) + unit.size : 0;
}

static size_t container_length(const char *path, size_t length) {
        ContainerName innermost, found;
        char start[PATH_MAX];

        (void) snprintf(start, sizeof start, "%.*s", (int) MIN(length, sizeof start), path);
        if (cgroup_path_container_in(start, &innermost).size == 0)
                return 0;

        for (char *slash; (slash = strrchr(start, '/')); length = (size_t) (slash - start)) {
                *slash = 0;
                (void) cgroup_path_container_in(start, &found);
                if (!streq(found.text, innermost.text))
                        break;
        }
        return length;
}

static int take_group(MemoryGroups *groups, const char *path, size_t length, MemoryGroup **ret) {
        uint64_t key = hash_bytes(path, length, hash_seed());
        MemoryGroup *group = id_map_get(&groups->by_key, key);

        if (!group) {
                group = calloc(1, sizeof *group + length + 1);
                if (!group || id_map_put(&groups->by_key, key, group) < 0) {
                        free(group);
                        return -ENOMEM;
                }
                group->key = key;
                memcpy(group->path, path, length);
                group->roles = (unit_length(group->path) == length ? LEVEL_IN_UNIT : 0) |
                               (container_length(group->path, length) == length ? LEVEL_IN_CONTAINER : 0);
        }
        group->references++;
        *ret = group;
        return 0;
}

static bool lies_in(const MemoryGroup *inner, const MemoryGroup *outer) {
        const char *rest = startswith(inner->path, outer->path);
        return rest && *rest == '/' && (inner->roles & outer->roles & LEVEL_IN_CONTAINER);
}

/* Returns whether another container has been found to have an inner one. */
static bool find_nesting(const MemoryGroups *groups, MemoryGroup *added) {
        bool is_news = false;

        ID_MAP_FOREACH(entry, &groups->by_key) {
                MemoryGroup *each = entry->pointer;
                added->has_inner |= lies_in(each, added);
                is_news |= lies_in(added, each) && !TAKE_GENERIC(each->has_inner, true);
        }
        return is_news;
}

int memory_groups_join(MemoryGroups *groups, const char *cgroup, Membership *ret) {
        Membership found = { 0 };

        /* A path with ".." lies outside our cgroup namespace. */
        if (groups->root && cgroup && !strstr(cgroup, "/..") && strlen(cgroup) < PATH_MAX) {
                size_t unit = unit_length(cgroup), container = container_length(cgroup, strlen(cgroup));
                if ((unit > 0 && take_group(groups, cgroup, unit, &found.unit) < 0) ||
                    (container > 0 && take_group(groups, cgroup, container, &found.container) < 0)) {
                        memory_groups_leave(groups, found.unit);
                        return -ENOMEM;
                }
        }
        *ret = found;
        return found.container && !found.container->was_read && find_nesting(groups, found.container);
}

void memory_groups_leave(MemoryGroups *groups, MemoryGroup *group) {
        if (group && --group->references == 0)
                free(id_map_remove(&groups->by_key, group->key));
}

static uint64_t stat_of(const char *text, const char *line) {
        const char *found = startswith(text, line + 1) ?: strstr(text, line);
        return found ? strtoull(found + strcspn(found, "0123456789"), NULL, 10) : 0;
}

uint64_t memory_group_read(const MemoryGroups *groups, MemoryGroup *group) {
        _cleanup_free_ char *path = path_join(groups->root, group->path + 1);
        _cleanup_free_ char *file = path ? path_join(path, "memory.stat") : NULL, *text = NULL;

        group->was_read = true;
        group->is_readable =
                (scope_is_whole_host(groups->scope) || scope_takes_cgroup(groups->scope, group->path)) &&
                file && read_text_file(AT_FDCWD, file, MAX_STAT_BYTES, &text) >= 0;
        return group->is_readable ? stat_of(text, "\nanon ") + stat_of(text, "\nshmem ") : 0;
}

unsigned memory_group_roles(const MemoryGroup *group) {
        if (!group || !group->is_readable)
                return 0;
        return group->has_inner ? group->roles & ~(unsigned) LEVEL_IN_CONTAINER : group->roles;
}

/* The paths of the cgroups that samples give by id, for processes that are gone before they can be read. A
 * zeroed table is empty. */
#pragma once

#include "common/base/id-map.h"

typedef struct CgroupNames {
        IdMap path_by_id;
} CgroupNames;

void cgroup_names_deinit(CgroupNames *names);

/* Keeps a copy of the path, if the id is really its own. */
void cgroup_names_learn(CgroupNames *names, uint64_t id, const char *path);
const char *cgroup_names_find(const CgroupNames *names, uint64_t id);

/* Where the version 2 hierarchy is mounted, or NULL. */
const char *cgroup_find_root(void);

/* False if that can't be told. */
bool cgroup_has_other_id(const char *path, uint64_t id);

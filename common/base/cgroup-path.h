/* What the path of a cgroup (version 2, from the hierarchy's root) says of its processes. The daemon's scope
 * and the converter's selection both match by these rules. */
#pragma once

#include "common/base/cursor.h"

typedef enum CgroupPatternKind {
        CGROUP_BY_UNIT,      /* a name or a glob; ".service" may be left out */
        CGROUP_BY_PATH,      /* with or without /sys/fs/cgroup before it */
        CGROUP_BY_CONTAINER, /* the start of an id */
        CGROUP_PATTERN_KIND_COUNT,
} CgroupPatternKind;

/* A pattern takes the groups below a match too. An empty path, which is unknown, matches nothing. */
bool cgroup_path_matches(const char *path, CgroupPatternKind kind, const char *pattern);

/* These point into the path, and are empty if there is none. */
Bytes cgroup_path_unit(const char *path);
Bytes cgroup_path_container(const char *path);

/* What the path of a cgroup (version 2, from the hierarchy's root) says of its processes. The daemon's scope
 * and the converter's selection both match by these rules. */
#pragma once

#include <limits.h>

#include "common/base/cursor.h"

typedef enum CgroupPatternKind {
        CGROUP_BY_UNIT,      /* a name or a glob; ".service" may be left out */
        CGROUP_BY_PATH,      /* with or without /sys/fs/cgroup before it */
        CGROUP_BY_CONTAINER, /* the start of an id, or a whole name */
        CGROUP_PATTERN_KIND_COUNT,
} CgroupPatternKind;

/* A pattern takes the groups below a match too. An empty path, which is unknown, matches nothing. */
bool cgroup_path_matches(const char *path, CgroupPatternKind kind, const char *pattern);

/* Points into the path, and is empty if there is none. */
Bytes cgroup_path_unit(const char *path);

typedef struct ContainerName {
        char text[NAME_MAX + 1];
} ContainerName;

/* The innermost container's id or name, or empty. The macro's lasts until the caller's block ends. */
Bytes cgroup_path_container_in(const char *path, ContainerName *innermost);
#define cgroup_path_container(path) cgroup_path_container_in((path), &(ContainerName){ .text = "" })

/* The cgroups of the units and containers whose processes hold memory. The kernel charges a page to one
 * cgroup, once, so such a figure is true where a sum of processes counts shared pages many times. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/recorder/pace.h"
#include "daemon/settings/scope.h"

typedef struct MemoryGroup {
        uint64_t key;
        unsigned roles; /* LEVEL_IN_UNIT, LEVEL_IN_CONTAINER or both */
        size_t references;
        bool was_read;
        bool is_readable; /* the scope has all of it, and so has the memory controller */
        bool has_inner;   /* containers, whose memory is not its own to show */
        Pace pace;
        char path[];
} MemoryGroup;

typedef struct MemoryGroups {
        const Scope *scope;
        const char *root; /* of the hierarchy; NULL if there is none */
        IdMap by_key;
} MemoryGroups;

/* Where a process lies. Either may be NULL, and both may be the same. */
typedef struct Membership {
        MemoryGroup *unit, *container;
} Membership;

void memory_groups_deinit(MemoryGroups *groups);

/* Takes a reference to each. Returns 1 if that changes the roles that another group can play. */
int memory_groups_join(MemoryGroups *groups, const char *cgroup, Membership *ret);

/* Drops one reference, and the group with the last. */
void memory_groups_leave(MemoryGroups *groups, MemoryGroup *group);

/* Its anonymous and shared memory: all but the page cache and the kernel's own. 0 if it is not readable. */
uint64_t memory_group_read(const MemoryGroups *groups, MemoryGroup *group);

/* The LEVEL_IN_* for which its figure stands. Takes NULL. */
unsigned memory_group_roles(const MemoryGroup *group);

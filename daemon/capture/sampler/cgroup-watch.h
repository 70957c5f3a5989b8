/* Finds the cgroups that a scope names, and follows them as they are made and removed: a service gets a new
 * one at each restart. Only the topmost matches count, since a group's events cover all below it. */
#pragma once

#include "common/base/error.h"
#include "daemon/settings/scope.h"

typedef struct CgroupWatch CgroupWatch;

typedef struct CgroupHandlers {
        /* The descriptor of the group's folder is only lent. */
        int (*on_added)(uint64_t id, int dir_fd, void *userdata, Error *error);
        void (*on_removed)(uint64_t id, void *userdata);
        void *userdata;
} CgroupHandlers;

/* It copies the scope. Nothing is found until the first scan. */
int cgroup_watch_new(const Scope *scope, const CgroupHandlers *handlers, Error *error, CgroupWatch **ret);
void cgroup_watch_free(CgroupWatch *watch);
DEFINE_CLEANUP(CgroupWatch *, cgroup_watch_free)

/* Readable when a scan may find a change. */
int cgroup_watch_fd(const CgroupWatch *watch);

/* Goes on after a failure; a group that could not be added is tried again by the next scan. */
int cgroup_watch_scan(CgroupWatch *watch, Error *error);

/* Whether a process may have been moved into one of the groups since the last call. */
bool cgroup_watch_take_arrivals(CgroupWatch *watch);

/* How many groups in scope have come and gone since the last call, with no scan in between. */
uint64_t cgroup_watch_take_missed(CgroupWatch *watch);

size_t cgroup_watch_count(const CgroupWatch *watch);

/* Appends the processes of a group and of all below it. */
int cgroup_list_processes(int dir_fd, PidList *pids);

/* The CPU time of the group and all below it so far; 0 if that can't be read. */
int64_t cgroup_used_ns(int dir_fd);

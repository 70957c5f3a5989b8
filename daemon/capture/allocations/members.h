/* The processes in the scope of --allocations, which may be a part of what is recorded. For the main thread.
 */
#pragma once

#include "common/base/error.h"
#include "daemon/records/record.h"
#include "daemon/settings/scope.h"

/* Plain data. */
typedef struct Member {
        uint32_t pid;
        bool is_descendant;   /* of one of the scope's pids, or itself one */
        uint64_t start_ticks; /* tells it from a later process with its pid */
        /* These count up: when it maps code, forks, and loses its main thread. */
        unsigned mappings, forks, main_exits;
} Member;

typedef ARRAY(Member) MemberList;

typedef struct Members Members;

/* It copies the scope. */
int members_new(const Scope *scope, Error *error, Members **ret);
void members_free(Members *members);

/* Sees each side-band record, in any order. */
void members_observe(Members *members, const CapturedRecord *record);

/* Makes use of those, and now and then looks for what they do not tell. Returns whether anything has changed
 * since the last call. */
bool members_update(Members *members);

bool members_have(Members *members, uint32_t pid);

/* The oldest first. */
int members_list(const Members *members, MemberList *ret);

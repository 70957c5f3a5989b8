/* Which processes to record, as the user named them. A zeroed scope is the whole host. */
#pragma once

#include "common/base/cgroup-path.h"
#include "daemon/base/pid-list.h"

typedef ARRAY(char *) TextList;

typedef struct Scope {
        PidList pids; /* with their descendants */
        TextList cgroups[CGROUP_PATTERN_KIND_COUNT];
} Scope;

void text_list_clear(TextList *list);
bool text_list_contains(const TextList *list, const char *text);
/* Adds a copy, unless the list has it. */
int text_list_add(TextList *list, const char *text);
/* Adds a copy of each. */
int text_list_extend(TextList *list, const TextList *more);

void scope_deinit(Scope *scope);
int scope_copy(const Scope *scope, Scope *ret);

/* Makes `scope` take all that `more` takes, too. */
int scope_widen(Scope *scope, const Scope *more);

bool scope_has_cgroups(const Scope *scope);
bool scope_takes_cgroup(const Scope *scope, const char *path);

static inline bool scope_is_whole_host(const Scope *scope) {
        return scope->pids.count == 0 && !scope_has_cgroups(scope);
}

/* Checks a change of scope, and finds the processes from which the new one starts. */
#pragma once

#include "common/base/error.h"
#include "daemon/settings/scope.h"

/* Those of `old` carry over as they are: some are no longer descendants of anything that is named, and a
 * named pid may have passed to a stranger. So `roots` comes with the living ones of them, and the new ones
 * are added.
 *
 * `old` is NULL if nothing carries over. A scope that leaves out a part of it gives -EEXIST. */
int scope_change_find_roots(const Scope *old, const Scope *scope, Error *error, PidList *roots);

/* The same for a scope that comes on top of `old`, and so need not name it. */
int scope_change_add_roots(const Scope *old, const Scope *scope, Error *error, PidList *roots);

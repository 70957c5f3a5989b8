/* --symbols: gives the selected samples the names and lines that the recording host could not
 * (docs/symbols.md). */
#pragma once

#include "convert/read/sources/sources.h"
#include "ctl/cli/verb.h"

/* Checks the flags, and gives NULL if there is no --symbols. The invocation must outlive the namer. */
int late_names_new(const Invocation *invocation, Error *error, LateNamer **ret);
void late_names_free(LateNamer *namer);
DEFINE_CLEANUP(LateNamer *, late_names_free)

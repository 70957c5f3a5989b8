/* All of tracectl: finds the verb, parses its flags, runs it and tells how it ended. */
#pragma once

#include "common/base/buffer.h"
#include "ctl/cli/verb.h"

#define EXIT_USAGE 2

/* `view` sets this for its children. They then tell two more kinds of failure by their exit codes. */
#define FOR_VIEW_VARIABLE "_TRACECTL_FOR_VIEW"
#define EXIT_EMPTY 3
#define EXIT_UNREACHABLE 4

/* NULL if there is none. */
const Verb *verb_by_name(const char *name);

/* Appends the names of the verbs that have one of those sets of flags, as "export, report and diff". */
void verbs_append_names(Buffer *out, unsigned groups);

/* Returns the exit code: 0 done, 1 failed, 2 usage. */
int command_line_run(int argc, char **argv);

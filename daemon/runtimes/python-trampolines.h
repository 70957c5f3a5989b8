/* `python -X perf` calls each Python function through a few instructions of its own, so that a perf map can
 * name it. Up to Python 3.13, they keep no frame pointer on x86-64. */
#pragma once

#include "daemon/runtimes/source.h"

/* For the Runtime of a file that lists them. */
bool python_trampoline_find_rule(RuntimeSource *source, const RuleQuery *query, FrameRule *ret);

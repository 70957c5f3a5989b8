/* Finds the gaps of each host among several, once the stream has ended. */
#pragma once

#include "convert/select/selector.h"

/* Adds the hosts to the writer's coverage, whose `held` must be there, and warns of those that hold less than
 * the others. For a writer that fills gaps, the result gets `absentFolders`: those with a gap all through the
 * window. */
int hosts_measure(const Selector *selector, Span window, cJSON *result);

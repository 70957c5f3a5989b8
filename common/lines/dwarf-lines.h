/* Chains from DWARF. Its units are visited once each, in order, and only those with a target are looked into.
 */
#pragma once

#include "common/lines/targets.h"

/* Returns 1, or 0 if neither file has DWARF. */
int dwarf_lines_find(const SourceFiles *files, Targets *targets);

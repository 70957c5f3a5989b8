/* Unwinds the code that PHP compiles: that of OPcache, which the loop jumps to and so runs in the loop's own
 * frame, and the patterns of PCRE. */
#pragma once

#include "daemon/runtimes/interpreters/interpreter.h"

bool php_jit_find_rule(const InterpreterFacts *facts, const RuleQuery *query, FrameRule *ret);

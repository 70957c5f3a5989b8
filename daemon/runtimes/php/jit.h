/* Unwinds the code that OPcache compiles. The loop jumps to it, so it runs in the loop's own frame. */
#pragma once

#include "daemon/runtimes/interpreters/interpreter.h"

bool php_jit_find_rule(const InterpreterFacts *facts, const RuleQuery *query, FrameRule *ret);

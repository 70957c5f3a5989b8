/* The parts of Ruby's Interpreter. */
#pragma once

#include "daemon/runtimes/interpreters/interpreter.h"

bool ruby_detect(ElfFile *file, Buffer *facts);
bool ruby_name(const Description *description, Buffer *function, Buffer *file);
uint32_t ruby_line(const Description *description, uint32_t offset);
bool ruby_weave(Weave *weave);
bool ruby_find_jit_rule(const InterpreterFacts *facts, const RuleQuery *query, FrameRule *ret);

/* What a binary of PHP tells: its version, where its globals lie, and how its loop and its fibers are
 * unwound. */
#pragma once

#include "daemon/runtimes/interpreters/weave.h"

bool php_binary_detect(ElfFile *file, Buffer *facts);
void php_binary_add_rules(ElfFile *file, TableBuilder *builder);

/* The rule that holds in the body of the loop. Returns false unless that is one that jumps to compiled code.
 */
bool php_binary_loop_rule(const InterpreterFacts *facts, FrameRule *ret);

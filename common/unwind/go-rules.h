/* Rules for Go's code, from the frame sizes that its runtime keeps even in a stripped program. */
#pragma once

#include "common/elf/go-table.h"
#include "common/unwind/table-builder.h"

/* Adds to the current layer. */
void go_rules_add(const GoTable *go, TableBuilder *builder);

/* Works out rules for code that has none, such as musl, start-up code and some linkers' PLTs, by following
 * the stack pointer through the instructions. */
#pragma once

#include "common/unwind/table-builder.h"

/* Adds to the current layer. The origin of `code` is its address. Returns whether the code, on the whole,
 * keeps frame pointers. */
bool inference_add_rules(Cursor code, TableBuilder *builder);

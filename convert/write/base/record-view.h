/* How a record is shown, by every writer that shows one: its name, its fields and its stack. */
#pragma once

#include "convert/payload/record-types.h"
#include "convert/write/base/frames.h"

/* With the names that have come by then. Leaf first: as a JSON array, or in text each on an indented line of
 * its own. */
void record_stack_append(Frames *frames, const Catalog *catalog, uint32_t stack, Notation notation,
                         Buffer *out);

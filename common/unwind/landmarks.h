/* Finds, by their instructions, the few places where a stack starts or is interrupted. C libraries write them
 * in assembly, with no rules or with wrong ones. The origin of `code` is its address. */
#pragma once

#include "common/unwind/table-builder.h"

/* No landmark is longer. */
#define LANDMARK_MAX_BYTES 128

/* Both add to the current layer. `code` starts at the file's entry point. */
void landmarks_add_entry(Cursor code, TableBuilder *builder);

/* Signal trampolines, and the start of a thread in clone. */
void landmarks_add_system_calls(Cursor code, TableBuilder *builder);

/* For the code that a signal handler returns to, where it is known by its name. */
void landmarks_add_trampoline(TableBuilder *builder, uint64_t start, uint64_t end);

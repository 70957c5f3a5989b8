/* The stacks of two profiles side by side, as folded text or pprof. A zeroed one is empty. */
#pragma once

#include "common/base/interner.h"
#include "common/base/value-types.h"
#include "convert/stream/event.h"
#include "convert/stream/output.h"

typedef struct StackPair {
        Weight base, current;
} StackPair;

typedef struct StackDiff {
        Interner names;
        Interner keys;           /* of the names, by the same ids; see diff_make_key() */
        Interner stacks;         /* each an array of the ids of its names, root first */
        ARRAY(StackPair) values; /* by the id of a stack */
} StackDiff;

void stack_diff_deinit(StackDiff *diff);

/* From the start of a file that holds a stack table (stack-table.h). Of names that differ only by build, the
 * first that is read stands for all. */
int stack_diff_read(StackDiff *diff, int fd, bool is_base);

void stack_diff_scale_base(StackDiff *diff, double scale);

/* `stack BASE CURRENT`, as flamegraph.pl takes it. */
int stack_diff_write_folded(const StackDiff *diff, Output *output, Error *error);

/* As `go tool pprof -diff_base` would make it: the base's samples are negative, and labelled. */
int stack_diff_write_pprof(const StackDiff *diff, ValueType type, Output *output, Error *error);

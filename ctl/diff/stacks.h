/* The stacks of two profiles side by side, as folded text or pprof. A zeroed one is empty. */
#pragma once

#include "common/base/interner.h"
#include "convert/stream/output.h"

typedef struct StackPair {
        uint64_t base, current;
} StackPair;

typedef struct StackDiff {
        Interner stacks;
        ARRAY(StackPair) weights;
} StackDiff;

void stack_diff_deinit(StackDiff *diff);

/* From the start of a file of our own folded lines. The weights are multiplied by `scale`. */
int stack_diff_read(StackDiff *diff, int fd, bool is_base, double scale);

/* `stack BASE CURRENT`, as flamegraph.pl takes it. */
int stack_diff_write_folded(const StackDiff *diff, Output *output, Error *error);

/* As `go tool pprof -diff_base` would make it: the base's samples are negative, and labelled. */
int stack_diff_write_pprof(const StackDiff *diff, const char *type, const char *unit, Output *output,
                           Error *error);

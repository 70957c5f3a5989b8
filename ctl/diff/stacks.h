/* The stacks of two profiles side by side, as folded text, pprof or a picture. A zeroed one is empty. */
#pragma once

#include "common/base/interner.h"
#include "common/base/value-types.h"
#include "convert/stream/event.h"
#include "convert/stream/output.h"
#include "convert/write/picture/picture.h"
#include "ctl/cli/verb.h"

typedef struct StackPair {
        Weight base, current;
        bool has_group; /* as its first name */
} StackPair;

typedef struct StackDiff {
        Interner names;
        Interner keys;           /* of the names, by the same ids; see diff_make_key() */
        Interner stacks;         /* each an array of the ids of its names, root first */
        ARRAY(StackPair) values; /* by the id of a stack */
        bool is_one_profile;     /* so each name is its own key */
} StackDiff;

void stack_diff_deinit(StackDiff *diff);

/* Makes the job's parameters those of an Export of a stack table. Returns the descriptor of a file for it. */
int stack_table_ask_for(const Invocation *invocation);

/* From the start of a file that holds a stack table (stack-table.h). Of names that differ only by build, the
 * first that is read stands for all. */
int stack_diff_read(StackDiff *diff, int fd, bool is_base);

void stack_diff_scale_base(StackDiff *diff, double scale);

/* Adds all stacks to an empty picture, and sums it up. */
int stack_diff_draw(const StackDiff *diff, Picture *picture);

/* `stack BASE CURRENT`, as flamegraph.pl takes it. */
int stack_diff_write_folded(const StackDiff *diff, Output *output, Error *error);

/* As `go tool pprof -diff_base` would make it: the base's samples are negative, and labelled. */
int stack_diff_write_pprof(const StackDiff *diff, ValueType type, Output *output, Error *error);

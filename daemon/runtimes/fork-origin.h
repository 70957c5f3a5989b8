/* Tells from /proc whether a process is a copy of its parent, and so has the code that the parent had. */
#pragma once

#include "common/base/clock.h"

/* A process's start time is rounded down to this. */
#define FORK_ORIGIN_SLACK_NS (10 * NS_PER_MS)

typedef struct ForkOrigin {
        uint32_t parent_pid;
        uint64_t stack_start, code_start;
} ForkOrigin;

/* False if it has executed a program since its fork. */
bool fork_origin_read(uint32_t pid, ForkOrigin *ret);

/* Reads the parent. False if that has only adopted the child, or has executed a program since. */
bool fork_origin_is_parent(const ForkOrigin *origin);

/* What snapshots.c writes to the folder in $SNAPSHOTS. The file "stacks" is a series of snapshots, each
 * followed by its bytes of stack. "modules" has a line for each loaded file: its bias in hex, a space and its
 * path. */
#pragma once

#include <stdint.h>

#define SNAPSHOT_REGISTERS 33

typedef struct Snapshot {
        uint64_t registers[SNAPSHOT_REGISTERS]; /* by their DWARF numbers */
        uint64_t stack_address, stack_bytes;
} Snapshot;

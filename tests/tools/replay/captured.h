/* A file of captured samples. Each is this header, then its kernel frames, its chain and its stacks. The file
 * holds other processes' stack bytes, and is good only for the build that wrote it. */
#pragma once

#include "daemon/records/record.h"

typedef struct Captured {
        uint32_t pid;
        Comm comm;
        CapturedSample sample; /* its pointers mean nothing */
} Captured;

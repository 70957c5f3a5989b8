/* Between the daemon and nettraced-lines, which answers one request about one file and ends.
 *
 * The daemon sends three datagrams: a u64 of the memory that may be used; a byte with a descriptor of the
 * request; and a byte with those of the binary and of its debug file, if it has one. The request holds the
 * two files' paths, and then a u64 address and its symbol's name for each query. Texts end in a NUL. */
#pragma once

#include "common/base/macro.h"

#define LINES_PROGRAM_NAME "nettraced-lines"
/* A socket's default buffer takes one of this size. */
#define LINES_MAX_REPLY_BYTES (128 * KIB)

/* The first byte of each datagram that comes back. */
typedef enum LinesReply {
        /* A u32 index of a query, then a u32 line, a function and a file for each frame, innermost first. */
        LINES_CHAIN,
        /* A path. The answer is one byte, with a descriptor if there is such a file. */
        LINES_OPEN,
        /* A u32 errno, or 0. */
        LINES_END,
} LinesReply;

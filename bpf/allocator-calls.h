/* What the daemon's probes on allocators share with the BPF programs behind them.
 *
 * One program runs on every entry, with a cookie that tells the function's kind, and one on returns. Aliases
 * have one probe. A probed function may call another, and the outer one may have no return probe. The return
 * program may run several times for one return, and for a call whose cookie has no CALL_RETURN_IS_PROBED: the
 * kernel keeps return probes by file and offset, whichever process they were meant for. */
#pragma once

#include <linux/types.h>

/* By their arguments; any further ones do not matter. */
enum allocator_call {
        CALL_MALLOC,         /* size */
        CALL_CALLOC,         /* count, size */
        CALL_REALLOC,        /* block, size */
        CALL_REALLOCARRAY,   /* block, count, size */
        CALL_MEMALIGN,       /* alignment, size */
        CALL_POSIX_MEMALIGN, /* where the block goes, alignment, size */
        CALL_FREE,           /* block */
};

/* A cookie is one of those, and this bit. A return is seen if both it and the process's flag are set. A free
 * never has it, nor does operator new, which may throw. */
#define CALL_KIND_MASK 0xff
#define CALL_RETURN_IS_PROBED 0x100
/* The kernel emulates the instruction under the probe, which spares a single step and most of the cost. */
#define CALL_IS_EMULATED 0x200

#define MAX_PROBED_PROCESSES 64

/* The value of a hash map by pid, as the daemon sees that. Only the daemon adds and removes entries, so one
 * outlasts an exec, as the probes do. The programs ignore every other process. */
struct probed_process {
        __u64 entries;  /* the entry program adds one for each run, for the guard */
        __u64 returns;  /* and one here for each that has a return probe */
        __u64 emulated; /* and for each with CALL_IS_EMULATED */
        __u32 has_return_probes;
        __u32 unused;
};

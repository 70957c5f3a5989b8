/* Blocked time in a perf recording: from the switch that takes a thread off its CPU until it runs again.
 * Samples go to the queue in `events`. Zero it, then set that member. */
#pragma once

#include "common/base/id-map.h"
#include "convert/read/perf/perf-events.h"
#include "convert/read/perf/perf-syntax.h"

typedef struct PerfWait {
        int64_t since_ns;
        uint32_t thread, stack, cpu;
        bool open;
} PerfWait;

typedef struct PerfWaits {
        PerfEvents *events;
        IdMap by_tid; /* index + 1 */
        ARRAY(PerfWait) list;
        IdMap blocked_stacks; /* a stack → the same under BLOCKED_TIME */
        uint64_t count, endless_count;
        bool has_stacks;
} PerfWaits;

void perf_waits_deinit(PerfWaits *waits);

/* `leaving` is the switch's own sample. */
int perf_waits_switch(PerfWaits *waits, PerfSwitch change, const Event *leaving);

/* The thread comes back onto a CPU. */
int perf_waits_end(PerfWaits *waits, uint32_t tid, int64_t now_ns);

/* A wait of the thread's that is still open has missed its end, so its length is not known. */
void perf_waits_note_running(PerfWaits *waits, uint32_t tid);

/* At the end of the input. Warns of what was missing, or fails if the waits would be wrong without it. */
int perf_waits_end_all(PerfWaits *waits, int64_t now_ns, Error *error);

/* The levels in a summary: for each holder the sum of its processes, and for each slot in which that changed
 * its lowest, its highest and its integral. Zeroed, it is empty. */
#pragma once

#include "common/base/interner.h"
#include "common/store/levels.h"

/* Who holds resident memory. It owns nothing. */
typedef struct Holder {
        unsigned groups; /* LEVEL_* */
        const char *name, *program, *cgroup;
} Holder;

/* Gives each holder an id, from 0 on. Returns as interner_put() does. */
int holder_put(Interner *holders, const Holder *holder, uint32_t *ret_id);
/* Valid until the next put. */
Holder holder_get(const Interner *holders, uint32_t id);
/* In a stream it is known as `id` + 1. */
int holder_write(NettraceWriter *writer, int64_t time_ns, const Holder *holder, uint32_t id);

typedef struct SummedLevel {
        __uint128_t integral;
        uint64_t value, low, high;
        int64_t first_ns, last_ns; /* of its changes in this slot */
        bool has_changed;
} SummedLevel;

typedef struct LevelSummary {
        Interner holders;
        ARRAY(SummedLevel) levels; /* by holder */
} LevelSummary;

void level_summary_deinit(LevelSummary *summary);
int level_summary_set(LevelSummary *summary, NettraceWriter *writer, int64_t time_ns, const Holder *holder,
                      uint64_t value);

/* `time_ns` lies in the slot, and no change came after it. */
int level_summary_end_slot(LevelSummary *summary, NettraceWriter *writer, int64_t time_ns);

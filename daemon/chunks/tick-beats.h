/* A CPU's timer keeps an exact beat, and its interrupt comes a moment late. That moment tells nothing, and
 * would be a third of a chunk's bytes. Zeroed, it knows no beat. */
#pragma once

#include "common/base/id-map.h"

typedef struct TickBeats {
        IdMap beat_by_cpu;        /* a time at which a tick was due */
        IdMap former_beat_by_cpu; /* which comes back after one tick that was held up */
} TickBeats;

void tick_beats_deinit(TickBeats *beats);

/* When a tick that was taken at `time_ns` was due. One that is off its CPU's beat begins a new one. None is
 * moved back as far as `previous_ns`, since two samples of one thread at one time look like one stored twice.
 */
int64_t tick_beats_due_ns(TickBeats *beats, uint32_t cpu, uint64_t period_ns, int64_t time_ns,
                          int64_t previous_ns);

/* Takes the place of the daemon's clocks and of its event loop's sleep. Time stands still until a test moves
 * it, and then passes only while no thread of the daemon has anything to do. No thread uses CPU time. */
#pragma once

#include "common/base/clock.h"

/* Lets that much time pass. It returns at once, and the loop calls `on_passed` when it is over. */
void injected_clock_run(int64_t duration_ns, void (*on_passed)(void));

/* Time passes while the daemon is stopped. */
void injected_clock_skip(int64_t duration_ns);

/* Steps the wall clock alone. */
void injected_clock_step(int64_t by_ns);

/* Wall time less monotonic time. */
int64_t injected_clock_offset_ns(void);

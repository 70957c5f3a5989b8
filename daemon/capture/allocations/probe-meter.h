/* Judges whether probes take too much of a process's time. A zeroed meter has seen nothing. */
#pragma once

#include "common/base/clock.h"

/* What probes may take beyond their share, so that a program's start or a burst does not end the boost. */
#define PROBE_CREDIT_NS (100 * NS_PER_MS)

typedef struct ProbeMeter {
        int64_t cost_ns, span_ns; /* since it was last within its share */
} ProbeMeter;

/* Returns whether there is a span, up to now, in which they took more than the share and the credit. */
static inline bool probe_meter_add(ProbeMeter *meter, int64_t cost_ns, int64_t span_ns, double share) {
        meter->cost_ns += cost_ns;
        meter->span_ns += span_ns;

        double excess_ns = (double) meter->cost_ns - share * (double) meter->span_ns;
        if (excess_ns <= 0)
                *meter = (ProbeMeter){ 0 };
        return excess_ns > (double) PROBE_CREDIT_NS;
}

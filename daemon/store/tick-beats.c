#include "daemon/store/tick-beats.h"

#include "common/base/clock.h"

/* No time is moved by more than this part of the period, nor by more than this long. */
#define LATENCY_DIVISOR 128
#define MAX_LATENCY_NS ((uint64_t) (100 * NS_PER_US))

void tick_beats_deinit(TickBeats *beats) {
        id_map_deinit(&beats->due_ns_by_cpu);
}

int64_t tick_beats_due_ns(TickBeats *beats, uint32_t cpu, uint64_t period_ns, int64_t time_ns,
                          int64_t previous_ns) {
        uint64_t last_ns = id_map_get_number(&beats->due_ns_by_cpu, cpu), due_ns = (uint64_t) time_ns;
        uint64_t latency_ns = last_ns != 0 && period_ns != 0 ? (due_ns - last_ns) % period_ns : 0;

        if (latency_ns <= MIN(period_ns / LATENCY_DIVISOR, MAX_LATENCY_NS))
                due_ns -= latency_ns;
        (void) id_map_put_number(&beats->due_ns_by_cpu, cpu, due_ns);
        return MIN(time_ns, MAX((int64_t) due_ns, previous_ns + 1));
}

#include "daemon/chunks/tick-beats.h"

#include "common/base/clock.h"

/* No time is moved by more than this part of the period, nor by more than this long. */
#define LATENCY_DIVISOR 128
#define MAX_LATENCY_NS ((uint64_t) (100 * NS_PER_US))

void tick_beats_deinit(TickBeats *beats) {
        id_map_deinit(&beats->beat_by_cpu);
        id_map_deinit(&beats->former_beat_by_cpu);
}

static bool is_on_beat(uint64_t beat_ns, uint64_t period_ns, uint64_t time_ns) {
        return beat_ns != 0 &&
               (time_ns - beat_ns) % period_ns <= MIN(period_ns / LATENCY_DIVISOR, MAX_LATENCY_NS);
}

int64_t tick_beats_due_ns(TickBeats *beats, uint32_t cpu, uint64_t period_ns, int64_t time_ns,
                          int64_t previous_ns) {
        uint64_t beat_ns = id_map_get_number(&beats->beat_by_cpu, cpu), taken_ns = (uint64_t) time_ns;
        if (period_ns == 0)
                return time_ns;

        if (!is_on_beat(beat_ns, period_ns, taken_ns)) {
                uint64_t former_ns = id_map_get_number(&beats->former_beat_by_cpu, cpu);

                if (beat_ns != 0)
                        (void) id_map_put_number(&beats->former_beat_by_cpu, cpu, beat_ns);
                beat_ns = is_on_beat(former_ns, period_ns, taken_ns) ? former_ns : taken_ns;
                (void) id_map_put_number(&beats->beat_by_cpu, cpu, beat_ns);
        }

        int64_t due_ns = time_ns - (int64_t) ((taken_ns - beat_ns) % period_ns);
        return MIN(time_ns, MAX(due_ns, previous_ns + 1));
}

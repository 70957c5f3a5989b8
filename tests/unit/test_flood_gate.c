#include "common/base/clock.h"
#include "daemon/records/flood-gate.h"
#include "tests/unit/unit.h"

#define FLOOD_COUNT 4
#define QUIET_PID 100
#define EVENT_BYTES 50
#define STEP_COUNT 400000
#define STEPS_PER_QUIET_EVENT 1000

typedef struct Outcome {
        unsigned flood_kept, quiet_lost;
} Outcome;

static bool emit(FloodGate *gate, uint32_t pid, int64_t time_ns) {
        static const EventType type;
        bool admitted = flood_gate_admits(gate, pid, &type, time_ns);

        if (admitted)
                flood_gate_charge(gate, pid, &type, EVENT_BYTES);
        return admitted;
}

/* Each flood emits once a step. The quiet source is judged in the second half, when the bursts are spent. */
static Outcome run_floods(uint64_t daily_bytes, int64_t step_ns) {
        FloodGate gate = { .daily_bytes = daily_bytes };
        Outcome outcome = { 0 };

        for (int64_t step = 1; step <= STEP_COUNT; step++) {
                for (uint32_t pid = 1; pid <= FLOOD_COUNT; pid++)
                        outcome.flood_kept += emit(&gate, pid, step * step_ns);
                if (step > STEP_COUNT / 2 && step % STEPS_PER_QUIET_EVENT == 0)
                        outcome.quiet_lost += !emit(&gate, QUIET_PID, step * step_ns);
        }
        flood_gate_deinit(&gate);
        return outcome;
}

static void quiet_source_loses_nothing_while_floods_take_the_common_rate(void **state) {
        const unsigned seconds = 40, burst = 75000, rate = 5000;
        Outcome outcome = run_floods(UINT64_C(1) << 40, seconds * NS_PER_SEC / STEP_COUNT);

        assert_int_equal(outcome.quiet_lost, 0);
        assert_in_range(outcome.flood_kept, seconds * rate, burst + seconds * rate);
}

static void quiet_source_loses_nothing_while_floods_take_the_common_bytes(void **state) {
        const uint64_t daily_events = 20000;
        Outcome outcome = run_floods(daily_events * EVENT_BYTES, NS_PER_DAY / STEP_COUNT);

        assert_int_equal(outcome.quiet_lost, 0);
        assert_in_range(outcome.flood_kept, daily_events, 2 * daily_events);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(quiet_source_loses_nothing_while_floods_take_the_common_rate),
                cmocka_unit_test(quiet_source_loses_nothing_while_floods_take_the_common_bytes),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "common/base/clock.h"
#include "daemon/chunks/tick-beats.h"
#include "tests/unit/unit.h"

#define START_NS (500 * NS_PER_SEC)
#define PERIOD_NS (NS_PER_SEC / 99)

static void late_ticks_get_the_beat_of_their_own_cpu(void **state) {
        static const int64_t latencies_us[] = { 0, 3, 70, 1, 0, 25 };
        _cleanup_(tick_beats_deinit) TickBeats beats = { 0 };

        for (size_t i = 0; i < ELEMENTSOF(latencies_us); i++)
                for (uint32_t cpu = 0; cpu < 2; cpu++) {
                        /* An idle CPU leaves ticks out. */
                        int64_t due_ns = START_NS + 15 * NS_PER_US * cpu + (int64_t) (i * i) * PERIOD_NS;
                        int64_t time_ns = due_ns + latencies_us[i] * NS_PER_US;
                        assert_int_equal(tick_beats_due_ns(&beats, cpu, PERIOD_NS, time_ns, 0), due_ns);
                }
}

static void tick_that_is_off_the_beat_keeps_its_time(void **state) {
        static const struct {
                int64_t period_ns, offset_ns;
        } cases[] = {
                { PERIOD_NS, 80 * NS_PER_US },
                { PERIOD_NS, -1 },
                { NS_PER_MS, 8 * NS_PER_US },
                { NS_PER_SEC, 101 * NS_PER_US },
        };

        FOREACH_ARRAY(each, cases, ELEMENTSOF(cases)) {
                _cleanup_(tick_beats_deinit) TickBeats beats = { 0 };
                uint64_t period_ns = (uint64_t) each->period_ns;
                int64_t time_ns = START_NS + each->period_ns + each->offset_ns;

                assert_int_equal(tick_beats_due_ns(&beats, 0, period_ns, START_NS, 0), START_NS);
                assert_int_equal(tick_beats_due_ns(&beats, 0, period_ns, time_ns, 0), time_ns);
                assert_int_equal(tick_beats_due_ns(&beats, 0, period_ns, time_ns + each->period_ns + 1, 0),
                                 time_ns + each->period_ns);
        }
}

static void beat_outlasts_a_tick_that_was_held_up(void **state) {
        _cleanup_(tick_beats_deinit) TickBeats beats = { 0 };
        int64_t held_up_ns = START_NS + PERIOD_NS + NS_PER_MS, due_ns = START_NS + 2 * PERIOD_NS;

        assert_int_equal(tick_beats_due_ns(&beats, 0, PERIOD_NS, START_NS, 0), START_NS);
        assert_int_equal(tick_beats_due_ns(&beats, 0, PERIOD_NS, held_up_ns, START_NS), held_up_ns);
        assert_int_equal(tick_beats_due_ns(&beats, 0, PERIOD_NS, due_ns + 9 * NS_PER_US, held_up_ns), due_ns);
}

/* A tick that a hypervisor held up for almost a period is followed at once by the next. */
static void tick_stays_after_the_event_before_it(void **state) {
        _cleanup_(tick_beats_deinit) TickBeats beats = { 0 };
        int64_t next_ns = START_NS + PERIOD_NS, other_cpus_ns = next_ns + 5 * NS_PER_US;

        assert_int_equal(tick_beats_due_ns(&beats, 0, PERIOD_NS, START_NS, 0), START_NS);
        assert_int_equal(tick_beats_due_ns(&beats, 0, PERIOD_NS, START_NS + 10 * NS_PER_US, START_NS),
                         START_NS + 1);
        assert_int_equal(tick_beats_due_ns(&beats, 0, PERIOD_NS, next_ns + 9 * NS_PER_US, other_cpus_ns),
                         other_cpus_ns + 1);
        assert_int_equal(tick_beats_due_ns(&beats, 0, PERIOD_NS, next_ns + PERIOD_NS, next_ns + PERIOD_NS),
                         next_ns + PERIOD_NS);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(late_ticks_get_the_beat_of_their_own_cpu),
                cmocka_unit_test(tick_that_is_off_the_beat_keeps_its_time),
                cmocka_unit_test(beat_outlasts_a_tick_that_was_held_up),
                cmocka_unit_test(tick_stays_after_the_event_before_it),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

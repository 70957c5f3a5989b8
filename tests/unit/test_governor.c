#include "common/base/clock.h"
#include "daemon/governor.h"
#include "tests/unit/unit.h"

#define WINDOW_NS (3 * NS_PER_SEC)
#define BUDGET_CPUS 0.02
#define MAX_SLOWDOWN 99

/* On a host where sampling at the full rate, and all else, cost these shares of a CPU. Returns the last
 * total. */
static double run_windows(Governor *governor, unsigned count, double sampling_cpus, double other_cpus) {
        double total_cpus = 0;

        while (count-- > 0) {
                CpuUse use = governor->last;
                total_cpus = sampling_cpus / governor->slowdown + other_cpus;
                use.time_ns += WINDOW_NS;
                use.total_ns += (int64_t) (total_cpus * WINDOW_NS);
                use.sampling_ns += (int64_t) ((total_cpus - other_cpus) * WINDOW_NS);
                governor_update(governor, use, BUDGET_CPUS, MAX_SLOWDOWN);
        }
        return total_cpus;
}

static void cost_within_the_budget_changes_nothing(void **state) {
        Governor governor = { .slowdown = 1 };

        run_windows(&governor, 5, 0.018, 0.001);
        assert_int_equal(governor.slowdown, 1);
}

static void one_window_brings_the_cost_within_the_budget_and_it_stays_there(void **state) {
        Governor governor = { .slowdown = 1 };

        run_windows(&governor, 1, 0.2, 0.002);
        for (int window = 0; window < 10; window++)
                assert_in_range(run_windows(&governor, 1, 0.2, 0.002) / BUDGET_CPUS * 100, 60, 100);

        run_windows(&governor, 3, 0.01, 0.002);
        assert_int_equal(governor.slowdown, 1);
}

static void storm_of_processes_does_not_end_sampling(void **state) {
        Governor governor = { .slowdown = 1 };

        run_windows(&governor, 10, 0.004, 0.1);
        assert_int_equal(governor.slowdown, 1);
}

static void rate_has_a_floor(void **state) {
        Governor governor = { .slowdown = 1 };

        run_windows(&governor, 10, 50, 0);
        assert_int_equal(governor.slowdown, MAX_SLOWDOWN);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(cost_within_the_budget_changes_nothing),
                cmocka_unit_test(one_window_brings_the_cost_within_the_budget_and_it_stays_there),
                cmocka_unit_test(storm_of_processes_does_not_end_sampling),
                cmocka_unit_test(rate_has_a_floor),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

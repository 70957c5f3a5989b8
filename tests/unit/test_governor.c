#include "common/base/clock.h"
#include "daemon/base/governor.h"
#include "tests/unit/unit.h"

#define BUDGET_CPUS 0.02
#define MAX_SLOWDOWN 99
#define HOUR_SEC 3600

/* What each kind of work would cost with nothing given up, in shares of a CPU. */
typedef struct Load {
        double sampling, following, reading, waits;
        double unstoppable; /* a worker's job that has begun */
        double other;       /* which only a rest lowers */
        unsigned brief_processes;
} Load;

/* Returns the average cost, as a percentage of the budget. `ever_shed` may be NULL. */
static unsigned run(Governor *governor, unsigned seconds, Load load, Shedding *ever_shed) {
        int64_t before_ns = governor->last.total_ns;

        for (unsigned second = 0; second < seconds; second++) {
                Shedding shed = governor->shedding;
                double awake = shed & SHED_ALL ? 0 : 1, sampling = awake * load.sampling / governor->slowdown;
                double rest = load.following / (shed & SHED_PROMPTNESS ? 8 : 1) + load.other +
                              (shed & SHED_READING ? 0 : load.reading) + (shed & SHED_WAITS ? 0 : load.waits);
                CpuUse use = governor->last;

                use.time_ns += NS_PER_SEC;
                use.total_ns += (int64_t) ((sampling + awake * rest + load.unstoppable) * NS_PER_SEC);
                use.sampling_ns += (int64_t) (sampling * NS_PER_SEC);
                use.brief_processes += load.brief_processes;
                governor_update(governor, use, BUDGET_CPUS, MAX_SLOWDOWN);
                if (ever_shed)
                        *ever_shed |= governor->shedding;
        }
        return (unsigned) ((double) (governor->last.total_ns - before_ns) / NS_PER_SEC / seconds /
                           BUDGET_CPUS * 100);
}

static void cost_within_the_budget_changes_nothing(void **state) {
        Governor governor = governor_make((CpuUse){ 0 });
        Shedding shed = 0;

        run(&governor, HOUR_SEC, (Load){ .sampling = 0.018, .following = 0.001, .brief_processes = 99 },
            &shed);
        assert_int_equal(governor.slowdown, 1);
        assert_int_equal(shed, 0);
}

static void burst_is_paid_from_the_savings(void **state) {
        Governor governor = governor_make((CpuUse){ 0 });
        Shedding shed = 0;

        run(&governor, 2, (Load){ .sampling = 0.05, .reading = 0.9 }, &shed);
        run(&governor, 7, (Load){ .sampling = 0.05 }, &shed);
        assert_int_equal(governor.slowdown, 1);
        assert_int_equal(shed, 0);
}

static void lasting_cost_of_samples_lowers_the_rate_and_nothing_else(void **state) {
        Governor governor = governor_make((CpuUse){ 0 });
        const Load load = { .sampling = 0.2, .other = 0.002 };
        Shedding shed = 0;

        run(&governor, 12, load, &shed);
        for (int window = 0; window < 10; window++)
                assert_in_range(run(&governor, 3, load, &shed), 60, 100);
        assert_int_equal(shed, 0);

        run(&governor, 9, (Load){ .sampling = 0.01, .other = 0.002 }, NULL);
        assert_int_equal(governor.slowdown, 1);
}

static void storm_of_processes_is_met_within_seconds_and_keeps_the_rate(void **state) {
        Governor governor = governor_make((CpuUse){ 0 });
        const Load load = { .sampling = 0.004, .following = 0.06, .brief_processes = 500 };
        Shedding shed = 0;

        run(&governor, 3, load, &shed);
        assert_in_range(run(&governor, 60, load, &shed), 1, 100);
        assert_int_equal(shed, SHED_PROMPTNESS);
        assert_int_equal(governor.slowdown, 1);

        run(&governor, 3, (Load){ .sampling = 0.004 }, NULL);
        assert_int_equal(governor.shedding, 0);
}

static void any_load_is_held_to_the_budget_and_all_comes_back_after_it(void **state) {
        static const struct {
                Load load;
                bool needs_rests;
        } cases[] = {
                { { .sampling = 0.004, .reading = 1 } },
                { { .sampling = 0.004, .waits = 0.2 } },
                { { .sampling = 0.004, .following = 0.1 } },
                { { .sampling = 0.004, .following = 1 }, true },
                { { .sampling = 0.004, .other = 0.03 }, true },
                { { .sampling = 5, 0.5, 2, 0.3, .other = 0.5 }, true },
        };

        FOREACH_ARRAY(each, cases, ELEMENTSOF(cases)) {
                Governor governor = governor_make((CpuUse){ 0 });
                Shedding shed = 0;

                run(&governor, 600, each->load, &shed);
                assert_in_range(run(&governor, HOUR_SEC, each->load, &shed), 60, 102);
                assert_int_equal((bool) (shed & SHED_ALL), each->needs_rests);

                run(&governor, 2 * HOUR_SEC, (Load){ .sampling = 0.004 }, NULL);
                assert_int_equal(governor.shedding, 0);
                assert_int_equal(governor.slowdown, 1);
        }
}

static void one_huge_file_costs_no_samples(void **state) {
        Governor governor = governor_make((CpuUse){ 0 });
        Shedding shed = 0;

        run(&governor, 7, (Load){ .sampling = 0.004, .other = 1 }, &shed);
        run(&governor, 600, (Load){ .sampling = 0.004 }, &shed);
        assert_int_equal(shed & (SHED_READING | SHED_ALL), SHED_READING);
}

static void debt_of_a_long_job_is_cut_down_but_not_again_that_day(void **state) {
        Governor governor = governor_make((CpuUse){ 0 });
        const Load job = { .sampling = 0.004, .unstoppable = 1 }, calm = { .sampling = 0.004 };

        run(&governor, 15, job, NULL);
        run(&governor, 180, calm, NULL);
        assert_int_equal(governor.shedding, 0);

        run(&governor, 15, job, NULL);
        run(&governor, 600, calm, NULL);
        assert_true(governor.shedding & SHED_READING);
}

static void rate_has_a_floor(void **state) {
        Governor governor = governor_make((CpuUse){ 0 });

        run(&governor, 30, (Load){ .sampling = 50 }, NULL);
        assert_int_equal(governor.slowdown, MAX_SLOWDOWN);
}

static void lines_get_only_what_full_savings_leave(void **state) {
        Governor governor = governor_make((CpuUse){ 0 });
        CpuUse use = { .time_ns = 1, .lines_ns = governor_spare_ns(&governor, BUDGET_CPUS) };

        assert_in_range(use.lines_ns, 3599 * NS_PER_MS, 3601 * NS_PER_MS);
        governor_update(&governor, use, BUDGET_CPUS, MAX_SLOWDOWN);
        assert_int_equal(governor.shedding, 0);

        run(&governor, 10, (Load){ .other = 2 * BUDGET_CPUS }, NULL);
        run(&governor, 20, (Load){ .other = BUDGET_CPUS / 2 }, NULL);
        assert_in_range(governor_spare_ns(&governor, BUDGET_CPUS), 0, NS_PER_MS);
        run(&governor, 100, (Load){ .other = BUDGET_CPUS / 2 }, NULL);
        assert_in_range(governor_spare_ns(&governor, BUDGET_CPUS), 999 * NS_PER_MS, 1001 * NS_PER_MS);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(cost_within_the_budget_changes_nothing),
                cmocka_unit_test(burst_is_paid_from_the_savings),
                cmocka_unit_test(lasting_cost_of_samples_lowers_the_rate_and_nothing_else),
                cmocka_unit_test(storm_of_processes_is_met_within_seconds_and_keeps_the_rate),
                cmocka_unit_test(any_load_is_held_to_the_budget_and_all_comes_back_after_it),
                cmocka_unit_test(one_huge_file_costs_no_samples),
                cmocka_unit_test(debt_of_a_long_job_is_cut_down_but_not_again_that_day),
                cmocka_unit_test(rate_has_a_floor),
                cmocka_unit_test(lines_get_only_what_full_savings_leave),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

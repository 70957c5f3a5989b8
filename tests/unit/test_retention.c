#include "daemon/settings/retention.h"
#include "tests/unit/unit.h"

static const Retention defaults = { .max_use_bytes = SIZE_AUTO, .keep_free_bytes = SIZE_AUTO };

static void store_gets_a_tenth_of_its_disk_and_at_most_4G(void **state) {
        assert_int_equal(retention_budget(&defaults,
                                          (DiskSpace){ .total_bytes = 1000 * MIB, .free_bytes = 900 * MIB },
                                          0, 0)
                                 .room_bytes,
                         100 * MIB);
        assert_int_equal(retention_budget(&defaults,
                                          (DiskSpace){ .total_bytes = 1000 * GIB, .free_bytes = 900 * GIB },
                                          0, 0)
                                 .room_bytes,
                         4 * GIB);
}

static void store_gives_way_to_keep_free(void **state) {
        StoreBudget budget = retention_budget(
                &(Retention){ .max_use_bytes = 800 * MIB, .keep_free_bytes = 300 * MIB },
                (DiskSpace){ .total_bytes = 2 * GIB, .free_bytes = 100 * MIB }, 500 * MIB, 0);

        assert_int_equal(budget.room_bytes, 300 * MIB);
        assert_false(budget.disk_is_short);
}

static void disk_that_another_fills_leaves_an_eighth_of_the_history(void **state) {
        StoreBudget budget = retention_budget(
                &defaults, (DiskSpace){ .total_bytes = 1000 * GIB, .free_bytes = 0 }, 4 * GIB, 0);

        assert_int_equal(budget.room_bytes, 512 * MIB);
        assert_true(budget.disk_is_short);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(store_gets_a_tenth_of_its_disk_and_at_most_4G),
                cmocka_unit_test(store_gives_way_to_keep_free),
                cmocka_unit_test(disk_that_another_fills_leaves_an_eighth_of_the_history),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

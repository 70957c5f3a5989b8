#include <stdatomic.h>

#include "daemon/base/errands.h"
#include "tests/unit/unit.h"

#define MAX_NAPS 10000
#define NAP_US 1000

typedef struct SlowReading {
        Errand errand;
        atomic_bool may_end;
} SlowReading;

static void nap_often(Errand *errand) {
        for (int i = 0; i < MAX_NAPS && !((SlowReading *) errand)->may_end; i++)
                usleep(NAP_US);
}

static void keep(Errand *errand) {
}

static void reading_of_slow_memory_is_left_behind_though_it_makes_progress(void **state) {
        SlowReading reading = { .errand = { .run = nap_often, .discard = keep } };
        Errands *errands;
        assert_int_equal(errands_new(&errands), 0);

        assert_int_equal(errands_run(errands, OBSTACLE_THREAD, 7, &reading.errand), -EWOULDBLOCK);
        assert_true(errands_are_held_up(errands, OBSTACLE_THREAD, 7));
        assert_false(errands_are_held_up(errands, OBSTACLE_THREAD, 8));

        reading.may_end = true;
        while (errands_count_hung(errands) > 0)
                usleep(NAP_US);
        errands_free(errands);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(reading_of_slow_memory_is_left_behind_though_it_makes_progress),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

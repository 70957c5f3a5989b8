#include "common/base/clock.h"
#include "common/base/hash.h"
#include "daemon/runtimes/dotnet/thinning.h"
#include "tests/unit/unit.h"

#define KEPT_PER_SEC 1000
#define TICK_BYTES 102400

typedef struct Outcome {
        uint64_t kept, bytes[2];
} Outcome;

/* Two types take turns, which a fixed stride would not survive. */
static Outcome feed(Thinning *thinning, int64_t *time_ns, int64_t per_sec, int64_t seconds) {
        Outcome outcome = { 0 };

        for (int64_t i = 0; i < per_sec * seconds; i++) {
                *time_ns += NS_PER_SEC / per_sec;
                uint64_t weight = thinning_weigh(thinning, TICK_BYTES, *time_ns, KEPT_PER_SEC);
                outcome.kept += weight > 0;
                outcome.bytes[i % 2] += weight;
        }
        return outcome;
}

static void flood_is_held_to_the_rate_and_keeps_each_types_bytes(void **state) {
        const uint64_t each_bytes = UINT64_C(50000) * 20 / 2 * TICK_BYTES;

        for (uint64_t seed = 1; seed <= 5; seed++) {
                Thinning thinning = { .seed = hash_u64(seed, 0) };
                int64_t time_ns = 0;
                Outcome outcome = feed(&thinning, &time_ns, 50000, 20);

                assert_in_range(outcome.kept, 30000, 31000);
                FOREACH_ARRAY(bytes, outcome.bytes, ELEMENTSOF(outcome.bytes))
                        assert_in_range(*bytes, each_bytes / 100 * 95, each_bytes / 100 * 105);
        }
}

static void samples_are_exact_again_after_a_flood(void **state) {
        Thinning thinning = { .seed = hash_u64(1, 0) };
        int64_t time_ns = 0;

        (void) feed(&thinning, &time_ns, 50000, 2);
        time_ns += NS_PER_SEC;
        Outcome outcome = feed(&thinning, &time_ns, 500, 10);
        assert_int_equal(outcome.kept, 5000);
        assert_int_equal(outcome.bytes[0] + outcome.bytes[1], UINT64_C(5000) * TICK_BYTES);
}

static void large_object_keeps_its_size_in_a_flood(void **state) {
        Thinning thinning = { .seed = hash_u64(1, 0) };
        int64_t time_ns = 0;

        (void) feed(&thinning, &time_ns, 50000, 2);
        assert_int_equal(thinning_weigh(&thinning, 100 * MIB, time_ns, KEPT_PER_SEC), 100 * MIB);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(flood_is_held_to_the_rate_and_keeps_each_types_bytes),
                cmocka_unit_test(samples_are_exact_again_after_a_flood),
                cmocka_unit_test(large_object_keeps_its_size_in_a_flood),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

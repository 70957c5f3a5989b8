#include "common/base/id-map.h"
#include "common/base/interner.h"
#include "common/nettrace/time-queue.h"
#include "convert/stream/range-map.h"
#include "tests/unit/unit.h"

#define KEYS 500

static void id_map_agrees_with_an_array_through_puts_and_removals(void **state) {
        _cleanup_(id_map_deinit) IdMap map = { 0 };
        uint64_t model[KEYS] = { 0 }, seed = 1;

        for (uint64_t step = 1; step <= 20000; step++) {
                uint64_t key = random_below(&seed, KEYS);
                model[key] = random_below(&seed, 3) == 0 ? 0 : step;
                if (model[key] == 0)
                        id_map_remove(&map, key << 40);
                else
                        assert_int_equal(id_map_put_number(&map, key << 40, step), 0);
                key = random_below(&seed, KEYS);
                assert_int_equal(id_map_get_number(&map, key << 40), model[key]);
        }

        ID_MAP_FOREACH(entry, &map)
                assert_int_equal(entry->number, TAKE_GENERIC(model[entry->key >> 40], 0));
        FOREACH_ARRAY(unvisited, model, KEYS)
                assert_int_equal(*unvisited, 0);
}

static void interner_numbers_keys_in_order_of_first_sight(void **state) {
        _cleanup_(interner_deinit) Interner interner = { 0 };
        uint32_t id;

        for (int is_new = 1; is_new >= 0; is_new--)
                for (uint64_t key = 0; key < KEYS; key++) {
                        assert_int_equal(interner_put(&interner, &key, sizeof key, &id), is_new);
                        assert_int_equal(id, key);
                        assert_memory_equal(interner_get(&interner, id).data, &key, sizeof key);
                }
        interner_clear(&interner);
        assert_false(interner_find(&interner, &(uint64_t){ 7 }, sizeof(uint64_t), &id));
}

static void interner_tells_apart_keys_that_differ_only_in_length(void **state) {
        _cleanup_(interner_deinit) Interner interner = { 0 };
        static const uint8_t zeros[16];
        uint32_t id;

        for (size_t size = 0; size <= sizeof zeros; size++) {
                assert_int_equal(interner_put(&interner, zeros, size, &id), 1);
                assert_int_equal(interner_get(&interner, id).size, size);
        }
}

static void range_map_gives_each_address_the_latest_range_over_it(void **state) {
        _cleanup_(range_map_deinit) RangeMap map = { 0 };
        uint32_t model[KEYS] = { 0 };
        uint64_t seed = 2;

        for (uint32_t value = 1; value <= 300; value++) {
                uint32_t start = random_below(&seed, KEYS - 40), end = start + random_below(&seed, 40);
                bool overlaps = false;
                for (uint32_t address = start; address < end; address++)
                        overlaps |= TAKE_GENERIC(model[address], value) != 0;

                assert_int_equal(range_map_put(&map, start, end, value), overlaps);
                for (uint32_t address = 0; address < KEYS; address++)
                        assert_int_equal(range_map_get(&map, address), model[address]);
        }
}

static void range_map_keeps_thousands_of_ranges_through_puts_and_takes(void **state) {
        enum {
                ADDRESSES = 20000
        };
        _cleanup_(range_map_deinit) RangeMap map = { 0 };
        static uint32_t model[ADDRESSES];
        uint64_t seed = 4;

        for (uint32_t value = 1; value <= 30000; value++) {
                /* A long one empties whole blocks. */
                uint32_t length = 1 + random_below(&seed, value % 3000 == 0 ? 5000 : 3);
                uint32_t start = random_below(&seed, ADDRESSES - length),
                         taken = random_below(&seed, ADDRESSES);
                bool overlaps = false;
                for (uint32_t address = start; address < start + length; address++)
                        overlaps |= TAKE_GENERIC(model[address], value) != 0;
                assert_int_equal(range_map_put(&map, start, start + length, value), overlaps);

                uint32_t old = model[taken];
                assert_int_equal(range_map_take(&map, taken, taken + 1), old);
                while (old != 0 && taken > 0 && model[taken - 1] == old)
                        taken--;
                while (old != 0 && taken < ADDRESSES && model[taken] == old)
                        model[taken++] = 0;
        }
        for (uint32_t address = 0; address < ADDRESSES; address++)
                assert_int_equal(range_map_get(&map, address), model[address]);
}

static void time_queue_gives_the_earliest_first_and_keeps_ties_in_order(void **state) {
        _cleanup_(time_queue_deinit) TimeQueue queue = { 0 };
        TimeQueueEntry previous = { .time_ns = -1 };
        char items[KEYS];
        uint64_t seed = 3;

        FOREACH_ARRAY(item, items, KEYS)
                assert_int_equal(time_queue_push(&queue, random_below(&seed, 50), item), 0);
        for (int i = 0; i < KEYS; i++) {
                TimeQueueEntry entry = time_queue_pop(&queue);
                assert_true(entry.time_ns > previous.time_ns ||
                            (entry.time_ns == previous.time_ns && entry.item > previous.item));
                previous = entry;
        }
        assert_false(time_queue_is_due(&queue, INT64_MAX));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(id_map_agrees_with_an_array_through_puts_and_removals),
                cmocka_unit_test(interner_numbers_keys_in_order_of_first_sight),
                cmocka_unit_test(interner_tells_apart_keys_that_differ_only_in_length),
                cmocka_unit_test(range_map_gives_each_address_the_latest_range_over_it),
                cmocka_unit_test(range_map_keeps_thousands_of_ranges_through_puts_and_takes),
                cmocka_unit_test(time_queue_gives_the_earliest_first_and_keeps_ties_in_order),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

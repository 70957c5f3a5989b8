#include "common/unwind/rows.h"
#include "tests/unit/unit.h"

/* Prime, so that the ranges meet the ends of pages in many ways. */
#define STRIDE 997
#define LENGTH 990

static uint32_t rule_of(uint32_t index, uint32_t count, uint32_t last_rule) {
        return index + 1 == count ? last_rule : 1 + index % NARROW_RULE_MASK;
}

static void assert_kept_by_freezing(uint32_t count, uint32_t last_rule, size_t row_bytes) {
        _cleanup_(unwind_rows_deinit) Rows rows = { 0 };
        RowIterator iterator = { .rows = &rows };

        for (uint32_t i = 0; i < count; i++)
                assert_int_equal(rows_append(&rows, (RowRange){ .start = i * STRIDE,
                                                                .end = i * STRIDE + LENGTH,
                                                                .rule = rule_of(i, count, last_rule) }),
                                 0);
        rows_freeze(&rows);
        assert_in_range(rows.rows.capacity * sizeof(uint32_t), rows.rows.count * row_bytes,
                        rows.rows.count * row_bytes + sizeof(uint32_t));

        for (uint32_t i = 0; i < count; i++) {
                const RowRange expected = { .start = i * STRIDE,
                                            .end = i * STRIDE + LENGTH,
                                            .rule = rule_of(i, count, last_rule) };
                const RowRange range = rows_next(&iterator);

                assert_memory_equal(&range, &expected, sizeof range);
                assert_int_equal(rows_find(&rows, expected.start), expected.rule);
                assert_int_equal(rows_find(&rows, expected.end - 1), expected.rule);
                assert_int_equal(rows_find(&rows, expected.end), NO_RULE);
        }
        assert_int_equal(rows_next(&iterator).rule, NO_RULE);
}

static void rows_with_few_rules_take_three_bytes(void **state) {
        for (uint32_t count = 0; count < 10; count++)
                assert_kept_by_freezing(count, NARROW_RULE_MASK, 3);
        assert_kept_by_freezing(10000, NARROW_RULE_MASK, 3);
}

static void rule_that_needs_more_bits_is_kept_whole(void **state) {
        assert_kept_by_freezing(10000, NARROW_RULE_MASK + 1, 4);
        assert_kept_by_freezing(10000, ROW_RULE_MASK, 4);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(rows_with_few_rules_take_three_bytes),
                cmocka_unit_test(rule_that_needs_more_bits_is_kept_whole),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

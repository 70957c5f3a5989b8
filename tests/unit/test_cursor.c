#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "tests/unit/unit.h"

static void read_past_the_end_fails_for_good_at_its_own_offset(void **state) {
        Cursor cursor = cursor_make("\x01\x02\x03\x04\x05", 5, 100);

        assert_int_equal(cursor_u16(&cursor), 0x0201);
        assert_int_equal(cursor_u32(&cursor), 0);
        assert_int_equal(cursor_u8(&cursor), 0);
        assert_true(cursor.failed);
        assert_int_equal(cursor_offset(&cursor), 102);
}

static void part_cannot_read_beyond_itself(void **state) {
        Cursor whole = cursor_make("abcdef", 6, 0), part = cursor_split(&whole, 2);

        cursor_skip(&part, 3);
        assert_true(part.failed);
        assert_int_equal(cursor_u8(&whole), 'c');
        assert_true(cursor_split(&whole, UINT64_MAX).failed);
        assert_true(whole.failed);
}

static void varints_of_every_length_come_back(void **state) {
        _cleanup_(buffer_deinit) Buffer buffer = { 0 };

        for (int shift = 0; shift < 64; shift++)
                buffer_append_uleb(&buffer, UINT64_MAX >> shift);
        Cursor cursor = cursor_make(buffer.data, buffer.size, 0);
        for (int shift = 0; shift < 64; shift++)
                assert_int_equal(cursor_uleb(&cursor), UINT64_MAX >> shift);
        assert_int_equal(cursor_remaining(&cursor), 0);

        cursor = cursor_make("\x81\x01\x7f\x80\x7f", 5, 0);
        assert_int_equal(cursor_uleb(&cursor), 129);
        assert_int_equal(cursor_sleb(&cursor), -1);
        assert_int_equal(cursor_sleb(&cursor), -128);
}

static void endless_varint_or_string_fails(void **state) {
        uint8_t endless[16];
        memset(endless, 0x80, sizeof endless);
        Cursor number = cursor_make(endless, sizeof endless, 0), text = number;

        assert_int_equal(cursor_uleb(&number), 0);
        assert_string_equal(cursor_string(&text), "");
        assert_true(number.failed && text.failed);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(read_past_the_end_fails_for_good_at_its_own_offset),
                cmocka_unit_test(part_cannot_read_beyond_itself),
                cmocka_unit_test(varints_of_every_length_come_back),
                cmocka_unit_test(endless_varint_or_string_fails),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

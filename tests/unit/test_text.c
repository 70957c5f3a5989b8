#include "common/base/text.h"
#include "tests/unit/unit.h"

#define BAD "\xef\xbf\xbd"

static void assert_becomes(void (*append)(Buffer *, Bytes), const char *text, const char *expected) {
        _cleanup_(buffer_deinit) Buffer buffer = { 0 };
        append(&buffer, bytes_of_text(text));
        assert_string_equal(buffer_text(&buffer), expected);
}

static void each_byte_that_is_not_utf8_is_replaced(void **state) {
        assert_becomes(text_append_utf8, "grüß 🔥", "grüß 🔥");
        assert_becomes(text_append_utf8, "\xc0\xaf", BAD BAD);         /* overlong */
        assert_becomes(text_append_utf8, "\xed\xa0\x80", BAD BAD BAD); /* a surrogate */
        assert_becomes(text_append_utf8, "x\xe2\x82", "x" BAD BAD);    /* cut short */
}

static void terminal_gets_no_control_characters(void **state) {
        assert_becomes(text_append_printable, "é\x1b[2J\n\x7f\xff", "é\\x1b[2J\\x0a\\x7f\\xff");
        assert_becomes(text_append_printable, "\xc2\x9b", "\\xc2\\x9b");
}

static void json_string_escapes_what_would_end_it(void **state) {
        assert_becomes(text_append_json, "\"\\\n\xff", "\"\\\"\\\\\\u000a" BAD "\"");
}

static void number_is_digits_alone_and_within_its_bounds(void **state) {
        static const char *const malformed[] = { "", "-1", "+1", " 1", "1x", "0x10" };
        uint64_t value = 0;

        FOREACH_ARRAY(text, malformed, ELEMENTSOF(malformed))
                assert_int_equal(parse_unsigned(*text, 0, 99, &value), -EINVAL);
        assert_int_equal(parse_unsigned("100", 0, 99, &value), -ERANGE);
        assert_int_equal(parse_unsigned("18446744073709551616", 0, UINT64_MAX, &value), -ERANGE);
        assert_int_equal(parse_unsigned("99", 0, 99, &value), 0);
        assert_int_equal(value, 99);
}

static void size_may_have_a_fraction_and_any_of_journalds_units(void **state) {
        static const struct {
                const char *text;
                uint64_t bytes;
        } sizes[] = { { "0", 0 },
                      { "512B", 512 },
                      { "64k", 65536 },
                      { "1.5G", 1610612736 },
                      { "0.1 M", 104857 },
                      { "1T", 1099511627776 },
                      { "7.99999999999999999999999E", INT64_MAX } };
        static const char *const malformed[] = { "", "G", ".5G", "-1", "1,5G", "1.5.1G", "1KK", "1X", "1e3" };
        uint64_t bytes = 1;

        FOREACH_ARRAY(size, sizes, ELEMENTSOF(sizes)) {
                assert_int_equal(parse_size(size->text, &bytes), 0);
                assert_int_equal(bytes, size->bytes);
        }
        FOREACH_ARRAY(text, malformed, ELEMENTSOF(malformed))
                assert_int_equal(parse_size(*text, &bytes), -EINVAL);
        assert_int_equal(parse_size("8E", &bytes), -ERANGE);
        assert_int_equal(parse_size("99999999999999999999", &bytes), -ERANGE);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(each_byte_that_is_not_utf8_is_replaced),
                cmocka_unit_test(terminal_gets_no_control_characters),
                cmocka_unit_test(json_string_escapes_what_would_end_it),
                cmocka_unit_test(number_is_digits_alone_and_within_its_bounds),
                cmocka_unit_test(size_may_have_a_fraction_and_any_of_journalds_units),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

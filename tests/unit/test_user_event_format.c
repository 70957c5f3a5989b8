#include "daemon/capture/user-events/format.h"
#include "tests/unit/unit.h"

#define FORMAT_FILE                                                              \
        "name: job\nID: 7\nformat:\n"                                            \
        "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n" \
        "\tfield:char tag[%s];\toffset:8;\tsize:16;\tsigned:0;\n"                \
        "\tfield:__rel_loc char path[%s];\toffset:24;\tsize:4;\tsigned:0;\n\nprint fmt: \"\"\n"

static void junk_in_place_of_array_lengths_changes_nothing(void **state) {
        static const char *const lengths[] = { "", "16", "8424480", "-2013265920" };

        FOREACH_ARRAY(length, lengths, ELEMENTSOF(lengths)) {
                _cleanup_(buffer_deinit) Buffer text = { 0 };
                _cleanup_(format_deinit) Format format = { 0 };

                buffer_printf(&text, FORMAT_FILE, *length, *length);
                assert_int_equal(format_init(&format, buffer_text(&text)), 0);
                assert_string_equal(buffer_text(&format.declaration), "char[16] tag; __rel_loc char[] path");
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(junk_in_place_of_array_lengths_changes_nothing),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

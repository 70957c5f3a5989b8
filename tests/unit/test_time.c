#include "common/base/time-format.h"
#include "common/base/time-parse.h"
#include "tests/unit/unit.h"

/* date -ud 2026-12-25 +%s, and the same for 2026-10-25, when central Europe's clocks go back. */
#define TODAY_NS (1798156800 * NS_PER_SEC)
#define CLOCK_CHANGE_DAY_NS (1792886400 * NS_PER_SEC)
#define MINUTE (60 * NS_PER_SEC)
#define HOUR (60 * MINUTE)
#define NOW_NS (TODAY_NS + 12 * HOUR)
#define CENTRAL_EUROPE "CET-1CEST,M3.5.0,M10.5.0/3"

static void use_zone(const char *zone) {
        assert_int_equal(setenv("TZ", zone, true), 0);
        tzset();
}

static void assert_time(const char *text, int64_t expected_ns) {
        int64_t time_ns = -1;
        if (parse_time(text, NOW_NS, &time_ns) < 0 || time_ns != expected_ns)
                fail_msg("\"%s\" gives %jd, not %jd", text, (intmax_t) time_ns, (intmax_t) expected_ns);
}

static void assert_span(const char *text, int64_t expected_ns) {
        int64_t span_ns = -1;
        assert_int_equal(parse_span(text, &span_ns), 0);
        assert_int_equal(span_ns, expected_ns);
}

static void span_is_the_sum_of_its_parts(void **state) {
        assert_span("90", 90 * NS_PER_SEC);
        assert_span("250ms", 250 * NS_PER_MS);
        assert_span("1.5h", 90 * MINUTE);
        assert_span("1h 30min", 90 * MINUTE);
        assert_span("2d5m", 48 * HOUR + 5 * MINUTE);
        assert_span("5 minutes", 5 * MINUTE);
}

static void malformed_or_huge_span_is_refused(void **state) {
        static const char *const malformed[] = { "", "min", "-5s", "5 parsecs", "1..2s" };
        int64_t span_ns;

        FOREACH_ARRAY(text, malformed, ELEMENTSOF(malformed))
                assert_int_equal(parse_span(*text, &span_ns), -EINVAL);
        assert_int_equal(parse_span("300y", &span_ns), -ERANGE);
        assert_int_equal(parse_span("99999999999999999999999", &span_ns), -ERANGE);
}

static void time_is_local_unless_it_names_a_zone(void **state) {
        use_zone(CENTRAL_EUROPE);
        assert_time("2026-12-25 03:10:00", TODAY_NS + 2 * HOUR + 10 * MINUTE);
        assert_time("Fri 2026-12-25 03:10", TODAY_NS + 2 * HOUR + 10 * MINUTE);
        assert_time("2026-12-25", TODAY_NS - HOUR);
        assert_time("2026-12-25 03:00 UTC", TODAY_NS + 3 * HOUR);
        assert_time("2026-12-25T03:00:00.000000001Z", TODAY_NS + 3 * HOUR + 1);
        assert_time("2026-12-25T03:00:00-05:30", TODAY_NS + 8 * HOUR + 30 * MINUTE);
        assert_time("@12.25", 12250 * NS_PER_MS);
}

static void relative_time_counts_from_now(void **state) {
        use_zone(CENTRAL_EUROPE);
        assert_time("now", NOW_NS);
        assert_time("-5min", NOW_NS - 5 * MINUTE);
        assert_time("1h 30min ago", NOW_NS - 90 * MINUTE);
        assert_time("today", TODAY_NS - HOUR);
        assert_time("yesterday UTC", TODAY_NS - 24 * HOUR);
        assert_time("yesterday 03:00", TODAY_NS - 22 * HOUR);
}

static void bare_time_in_the_future_means_yesterday(void **state) {
        use_zone(CENTRAL_EUROPE);
        assert_time("13:00", NOW_NS);
        assert_time("13:00:01", NOW_NS + NS_PER_SEC - 24 * HOUR);
}

static void abbreviation_tells_the_two_passes_of_a_repeated_hour(void **state) {
        use_zone(CENTRAL_EUROPE);
        assert_time("2026-10-25 02:30 CEST", CLOCK_CHANGE_DAY_NS + 30 * MINUTE);
        assert_time("2026-10-25 02:30 CET", CLOCK_CHANGE_DAY_NS + 90 * MINUTE);
}

static void time_that_does_not_exist_is_refused(void **state) {
        static const char *const texts[] = {
                "",
                "25:00",
                "03:60",
                "03:10:61",
                "03:10 EST",
                "2026-02-30",
                "2026-13-01",
                "2026-00-10",
                "2026-12-00",
                "2026-03-29 02:30",
                "Mon 2026-12-25",
                "2026-12-25 03",
                "@",
                "@12x",
                "ago",
                "teatime",
        };
        int64_t time_ns;

        use_zone(CENTRAL_EUROPE);
        FOREACH_ARRAY(text, texts, ELEMENTSOF(texts))
                if (parse_time(*text, NOW_NS, &time_ns) != -EINVAL)
                        fail_msg("\"%s\" is taken", *text);
        assert_int_equal(parse_time("9999-01-01", NOW_NS, &time_ns), -ERANGE);
        assert_int_equal(parse_time("100y ago", NOW_NS, &time_ns), -ERANGE);
}

static void every_printed_time_is_taken_back(void **state) {
        static const char *const zones[] = { "UTC0", CENTRAL_EUROPE, "<+0545>-5:45", "<-03>3",
                                             "GMT0BST,M3.5.0/1,M10.5.0" };
        uint64_t seed = 4;

        FOREACH_ARRAY(zone, zones, ELEMENTSOF(zones)) {
                use_zone(*zone);
                for (int i = 0; i < 1000; i++) {
                        uint64_t range_ns = (i % 2 ? 3 : 24 * 365) * HOUR;
                        int64_t time_ns = CLOCK_CHANGE_DAY_NS + (int64_t) (random_next(&seed) % range_ns);
                        assert_time(format_rfc3339(time_ns).text, time_ns);
                        assert_time(format_local_time(time_ns).text, time_ns - time_ns % NS_PER_MS);
                }
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(span_is_the_sum_of_its_parts),
                cmocka_unit_test(malformed_or_huge_span_is_refused),
                cmocka_unit_test(time_is_local_unless_it_names_a_zone),
                cmocka_unit_test(relative_time_counts_from_now),
                cmocka_unit_test(bare_time_in_the_future_means_yesterday),
                cmocka_unit_test(abbreviation_tells_the_two_passes_of_a_repeated_hour),
                cmocka_unit_test(time_that_does_not_exist_is_refused),
                cmocka_unit_test(every_printed_time_is_taken_back),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

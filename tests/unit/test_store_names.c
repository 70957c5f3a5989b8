#include "common/store/layout.h"
#include "tests/unit/unit.h"

/* date -ud '2026-12-25 03:10' +%s */
#define START_NS (1798168200 * NS_PER_SEC + 120 * NS_PER_MS)

static void closed_chunk_is_named_for_its_span(void **state) {
        static const char name[] = "20261225T031000.120Z--20261225T031100.124Z.nettrace.zst";
        StoreChunk chunk;

        assert_true(store_chunk_parse_name(name, &chunk));
        assert_int_equal(chunk.start_ns, START_NS);
        assert_int_equal(chunk.end_ns, START_NS + 60004 * NS_PER_MS);
        assert_false(chunk.open);
        assert_string_equal(store_chunk_name(&chunk).text, name);
}

static void open_chunk_is_named_for_its_start(void **state) {
        StoreChunk chunk;

        assert_true(store_chunk_parse_name("20261225T031000.120Z.nettrace.zst.open", &chunk));
        assert_int_equal(chunk.start_ns, START_NS);
        assert_true(chunk.open);
}

static void name_of_any_day_gives_its_time_back(void **state) {
        const int64_t step_ns = 86399 * NS_PER_SEC + 7 * NS_PER_MS, year_2262_ns = 9214646400 * NS_PER_SEC;
        StoreChunk chunk;

        for (int64_t time_ns = 0; time_ns < year_2262_ns; time_ns += step_ns) {
                assert_true(store_chunk_parse_name(
                        store_chunk_name(&(StoreChunk){ .start_ns = time_ns, .open = true }).text, &chunk));
                assert_int_equal(chunk.start_ns, time_ns);
        }
}

static void near_miss_is_not_a_chunk(void **state) {
        static const char *const names[] = {
                "lock",
                "20261225T031000.120Z.nettrace.zst",
                "20260230T031000.120Z.nettrace.zst.open",
                "21000229T031000.120Z.nettrace.zst.open",
                "20261225T241000.120Z.nettrace.zst.open",
                "20261225T031060.120Z.nettrace.zst.open",
                "20261225T0310 0.120Z.nettrace.zst.open",
                "99991225T031000.120Z.nettrace.zst.open",
                "20261225T031100.124Z--20261225T031000.120Z.nettrace.zst",
                "20261225T031000.120Z--20261225T031100.124Z.nettrace.zst~",
        };
        StoreChunk chunk;

        FOREACH_ARRAY(name, names, ELEMENTSOF(names))
                assert_false(store_chunk_parse_name(*name, &chunk));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(closed_chunk_is_named_for_its_span),
                cmocka_unit_test(open_chunk_is_named_for_its_start),
                cmocka_unit_test(name_of_any_day_gives_its_time_back),
                cmocka_unit_test(near_miss_is_not_a_chunk),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

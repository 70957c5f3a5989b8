#include "daemon/runtimes/code-map.h"
#include "tests/unit/unit.h"

static const char *name_at(const CodeMap *map, uint64_t address, int64_t time_ns) {
        JitSymbol symbol;
        return code_map_find(map, address, time_ns, &symbol) ? symbol.name : "";
}

static void method_that_gets_its_size_late_does_not_name_its_neighbour(void **state) {
        const int64_t first_run_ns = 10, sample_ns = 20, rundown_ns = 30;
        CodeMap map = { 0 };

        code_map_add(&map,
                     &(Code){ .start = 0x1000,
                              .size = 1,
                              .since_ns = first_run_ns,
                              .undated = true,
                              .sizeless = true },
                     bytes_of_text("small"));
        code_map_add(&map, &(Code){ .start = 0x1000, .size = 0x100, .since_ns = rundown_ns, .undated = true },
                     bytes_of_text("small"));
        code_map_add(&map, &(Code){ .start = 0x1100, .size = 0x100, .since_ns = rundown_ns, .undated = true },
                     bytes_of_text("neighbour"));

        assert_string_equal(name_at(&map, 0x1080, sample_ns), "small");
        assert_string_equal(name_at(&map, 0x1180, sample_ns), "neighbour");
        assert_string_equal(name_at(&map, 0x1280, sample_ns), "");
        code_map_clear(&map);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(method_that_gets_its_size_late_does_not_name_its_neighbour),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

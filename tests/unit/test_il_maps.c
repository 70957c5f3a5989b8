#include "daemon/runtimes/dotnet/il-maps.h"
#include "daemon/runtimes/dotnet/portable-pdb.h"
#include "tests/unit/unit.h"

#define NO_MAP (-2)
#define PROLOGUE ((uint32_t) -2)
#define EPILOGUE ((uint32_t) -3)

/* Of method 1. Its statements start at offset 4 and 16 of the code. */
typedef struct MapEvent {
        uint64_t thread, version, il_version;
        uint32_t second_statement;
        uint16_t more_entries;
        bool is_rundown;
} MapEvent;

static void add_map(IlMaps *maps, MapEvent event) {
        const uint32_t il[] = { PROLOGUE, 0, event.second_statement, 90, EPILOGUE, EPILOGUE };
        const uint32_t native[] = { 0, 4, 16, 32, 32, 48 };
        _cleanup_(buffer_deinit) Buffer payload = { 0 };

        buffer_append_u64(&payload, 1);
        buffer_append_u64(&payload, event.version);
        buffer_append_u8(&payload, 0);
        buffer_append_u16(&payload, (uint16_t) (ELEMENTSOF(il) + event.more_entries));
        for (int array = 0; array < 2; array++) {
                buffer_append(&payload, array == 0 ? il : native, sizeof il);
                for (int i = 0; i < event.more_entries; i++)
                        buffer_append_u32(&payload, 100);
        }
        buffer_append_u16(&payload, 0);
        buffer_append_u64(&payload, event.il_version);
        il_maps_add_payload(maps, event.thread, cursor_make(payload.data, payload.size, 0), event.is_rundown);
}

static void add_method(IlMaps *maps, uint64_t thread, uint64_t version, uint64_t start, bool is_rundown) {
        il_maps_add_method(maps,
                           &(MappedMethod){ .id = 1,
                                            .version = version,
                                            .thread = thread,
                                            .code = { .start = start, .size = 0x100 } },
                           is_rundown);
}

static int64_t il_at(const IlMaps *maps, uint64_t address) {
        Cursor batch = cursor_make(maps->batch.data, maps->batch.size, 0);
        Code code;

        for (Bytes bytes; code_unpack(&batch, &code, &bytes);)
                if (address - code.start < code.size) {
                        Cursor map = cursor_make(bytes.data, bytes.size, 0);
                        cursor_skip(&map, sizeof(IlMapHead));
                        return il_map_find(map, address - code.start);
                }
        return NO_MAP;
}

static void each_tier_gets_its_own_map_however_the_streams_interleave(void **state) {
        _cleanup_(il_maps_deinit) IlMaps maps = { 0 };

        add_method(&maps, 7, 1, 0x2000, false);
        add_map(&maps, (MapEvent){ .thread = 9, .second_statement = 10, .is_rundown = true });
        add_method(&maps, 8, 2, 0x3000, false);
        add_map(&maps, (MapEvent){ .thread = 7, .version = 1, .second_statement = 20 });
        add_method(&maps, 9, 0, 0x1000, true);
        add_map(&maps, (MapEvent){ .thread = 8, .version = 2, .second_statement = 30 });

        assert_int_equal(il_at(&maps, 0x1010), 10);
        assert_int_equal(il_at(&maps, 0x2010), 20);
        assert_int_equal(il_at(&maps, 0x3010), 30);
}

static void prologue_and_epilogue_belong_to_no_statement(void **state) {
        _cleanup_(il_maps_deinit) IlMaps maps = { 0 };

        add_method(&maps, 7, 0, 0x1000, false);
        add_map(&maps, (MapEvent){ .thread = 7, .second_statement = 10 });

        assert_int_equal(il_at(&maps, 0x1003), NO_IL_OFFSET);
        assert_int_equal(il_at(&maps, 0x1004), 0);
        assert_int_equal(il_at(&maps, 0x100f), 0);
        assert_int_equal(il_at(&maps, 0x1020), 90); /* a return that is only its epilogue */
        assert_int_equal(il_at(&maps, 0x1030), NO_IL_OFFSET);
}

static void map_that_would_give_wrong_lines_is_dropped(void **state) {
        const MapEvent events[] = {
                { .thread = 8 },
                { .thread = 7, .version = 1 }, /* the events between were lost */
                { .thread = 7, .il_version = 1 },
                { .thread = 7, .more_entries = 6994 },
        };

        FOREACH_ARRAY(event, events, ELEMENTSOF(events)) {
                _cleanup_(il_maps_deinit) IlMaps maps = { 0 };
                add_method(&maps, 7, 0, 0x1000, false);
                add_map(&maps, *event);
                assert_int_equal(il_at(&maps, 0x1004), NO_MAP);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(each_tier_gets_its_own_map_however_the_streams_interleave),
                cmocka_unit_test(prologue_and_epilogue_belong_to_no_statement),
                cmocka_unit_test(map_that_would_give_wrong_lines_is_dropped),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

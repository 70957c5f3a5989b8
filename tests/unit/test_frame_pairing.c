#include "common/base/clock.h"
#include "daemon/capture/user-events/frame-pairing.h"
#include "tests/unit/unit.h"

#define TID 7
#define SP 0x7000

static void add(FramePairing *pairing, uint32_t tid, int64_t time_ns, uint64_t dropped, const char *frames) {
        const WriteFrames write = { .time_ns = time_ns,
                                    .sp = SP,
                                    .dropped_before = dropped,
                                    .interpreted = bytes_of_text(frames),
                                    .has_descriptions = true };
        assert_int_equal(frame_pairing_add(pairing, tid, &write), 0);
}

static bool gets(FramePairing *pairing, int64_t time_ns, uint64_t dropped, const char *frames) {
        Bytes found = frame_pairing_take(pairing, TID, time_ns, SP, dropped);
        return frames[0] ? bytes_equal_text(found, frames) : found.size == 0;
}

static void event_gets_the_frames_of_its_own_write_in_any_order(void **state) {
        _cleanup_(frame_pairing_deinit) FramePairing pairing = { 0 };

        add(&pairing, TID, 10, 0, "first");
        add(&pairing, TID + 1, 11, 0, "another thread's");
        add(&pairing, TID, 20, 0, "second");
        assert_true(gets(&pairing, 25, 0, "second"));
        assert_true(gets(&pairing, 15, 0, "first"));
        assert_true(gets(&pairing, 5, 0, ""));
        assert_int_equal(frame_pairing_take(&pairing, TID, 25, SP + 8, 0).size, 0);
}

static void event_gets_none_where_they_may_be_another_writes(void **state) {
        _cleanup_(frame_pairing_deinit) FramePairing pairing = { 0 };

        add(&pairing, TID, 10, 0, "before a loss");
        add(&pairing, TID, 20, 1, "after it");
        add(&pairing, TID, 30, 1, "last");
        assert_true(gets(&pairing, 15, 1, ""));
        assert_true(gets(&pairing, 25, 2, "after it"));
        assert_true(gets(&pairing, 30, 1, ""));
        assert_true(gets(&pairing, 35, 1, "last"));
        assert_true(gets(&pairing, 35, 2, ""));
}

static void writes_are_forgotten_but_for_one_that_may_be_under_way(void **state) {
        _cleanup_(frame_pairing_deinit) FramePairing pairing = { 0 };

        add(&pairing, TID, 10, 0, "taken");
        add(&pairing, TID, 20, 0, "under way");
        assert_true(gets(&pairing, 15, 0, "taken"));
        assert_false(frame_pairing_expire(&pairing, 30));
        assert_true(gets(&pairing, 15, 0, ""));
        assert_int_not_equal(pairing.size_bytes, 0);

        assert_true(frame_pairing_expire(&pairing, 60 * NS_PER_SEC));
        assert_int_equal(pairing.size_bytes, 0);
        assert_int_equal(pairing.by_tid.count, 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(event_gets_the_frames_of_its_own_write_in_any_order),
                cmocka_unit_test(event_gets_none_where_they_may_be_another_writes),
                cmocka_unit_test(writes_are_forgotten_but_for_one_that_may_be_under_way),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

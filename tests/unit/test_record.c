#include "daemon/records/record.h"
#include "tests/unit/unit.h"

#define SAMPLES 3

static void samples_that_stop_borrowing_outlast_the_ring(void **state) {
        _cleanup_(record_queue_deinit) RecordQueue queue = { 0 };
        uint64_t ring[SAMPLES][3];

        for (uint32_t i = 0; i < SAMPLES; i++) {
                memcpy(ring[i], (uint64_t[]){ 10 + i, 20 + i, 30 + i }, sizeof ring[i]);
                CapturedRecord *record = record_borrow_sample(
                        &(CapturedSample){ .kernel_frames = &ring[i][0],
                                           .kernel_frame_count = 1,
                                           .user = { .stacks[0] = { .data = (const uint8_t *) &ring[i][1],
                                                                    .size = sizeof(uint64_t) },
                                                     .chain = &ring[i][2],
                                                     .chain_count = 1 } });
                assert_non_null(record);
                record->tid = i;
                assert_int_equal(record_queue_push(&queue, record), 0);
                assert_int_equal(record_queue_push(&queue, record_new(RECORD_EXIT, 0)), 0);
        }
        record_free(record_queue_pop(&queue));
        record_queue_stop_borrowing(&queue);
        memset(ring, 0, sizeof ring);

        for (uint32_t i = 1; i < SAMPLES; i++) {
                record_free(record_queue_pop(&queue));
                _cleanup_(record_freep) CapturedRecord *record = record_queue_pop(&queue);
                assert_int_equal(record->tid, i);
                assert_int_equal(record->sample.kernel_frames[0], 10 + i);
                assert_int_equal(record->sample.user.stacks[0].data[0], 20 + i);
                assert_int_equal(record->sample.user.chain[0], 30 + i);
        }
        record_free(record_queue_pop(&queue));
        assert_int_equal(queue.size_bytes, 0);
        assert_int_equal(queue.borrowed_bytes, 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(samples_that_stop_borrowing_outlast_the_ring),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

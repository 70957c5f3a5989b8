#include "common/base/clock.h"
#include "common/base/paths.h"
#include "daemon/store/store.h"
#include "tests/unit/unit.h"

/* 2020-01-01T00:00:00Z */
#define OFFSET_NS (1577836800 * NS_PER_SEC)

/* The clock is set back twice, and catches up. */
static const int64_t starts_s[] = { 100, 110, 120, 15, 25, 105, 5, 115, 130, 140, 35 };

static int64_t start_of(size_t index) {
        return OFFSET_NS + starts_s[index] * NS_PER_SEC;
}

static void assert_follows_the_order_of_writing(const Store *store, size_t closed_count) {
        int64_t rank = -1;
        size_t count;

        for (size_t index = 0; index < closed_count; index++) {
                const StoreChunk *next = store_first_after(store, rank, &count);
                assert_non_null(next);
                assert_int_equal(next->start_ns, start_of(index));
                assert_int_equal(count, closed_count - index);
                rank = store_rank_of(store, next->start_ns);
        }
        assert_null(store_first_after(store, rank, &count));
        assert_int_equal(count, 0);
}

static void closed_chunks_follow_in_the_order_of_writing_whatever_the_clock_did(void **state) {
        char folder[] = "/dev/shm/nettraced-order-XXXXXX";
        Store *store;

        assert_non_null(mkdtemp(folder));
        assert_int_equal(store_open(folder, &(Error){ 0 }, &store), 0);
        for (size_t index = 0; index < ELEMENTSOF(starts_s); index++) {
                assert_int_equal(store_begin_chunk(store, start_of(index), EFFORT_QUICK), 0);
                assert_int_equal(store_append(store, bytes_of_text("head"), start_of(index), &(Cargo){ 0 }),
                                 0);
                store_settle(store);
                assert_follows_the_order_of_writing(store, index);
                assert_int_equal(store_close_chunk(store, bytes_of_text("blocks"), bytes_of_text(""),
                                                   start_of(index) + NS_PER_SEC, &(Cargo){ 0 }),
                                 0);
                store_settle(store);
                assert_follows_the_order_of_writing(store, index + 1);
        }
        store_free(store);
        remove_folder_tree(folder);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(closed_chunks_follow_in_the_order_of_writing_whatever_the_clock_did),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

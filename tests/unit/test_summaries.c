#include <stdio.h>
#include <sys/mman.h>

#include "common/base/io.h"
#include "common/store/summary-frame.h"
#include "convert/read/sources/input.h"
#include "daemon/chunks/chunk-summary.h"
#include "tests/unit/unit.h"

#define START_NS (1000000 * NS_PER_SEC)

/* Each thread ticks twice. */
static void append_summary(bool is_of_hour, unsigned thread_count, Buffer *frames) {
        const LiveProcess process = { .name.text = "app" };
        const SampleSubject subject = { .kind = SUBJECT_CPU, .period_ns = NS_PER_MS };
        NettraceWriter *writer;

        assert_int_equal(nettrace_writer_new(&(NettraceHeader){ .sync_realtime_ns = START_NS }, &writer), 0);
        ChunkSummary *summary = chunk_summary_new(
                writer, (SummaryOptions){ .is_of_hour = is_of_hour, .offset_ns = START_NS });
        for (unsigned tick = 0; tick < 2 * thread_count; tick++) {
                char name[32];
                (void) snprintf(name, sizeof name, "thread-%u", tick % thread_count);
                chunk_summary_add_sample(summary, &(UnwoundSample){ .time_ns = tick * NS_PER_MS,
                                                                    .thread_name = name,
                                                                    .process = &process,
                                                                    .subject = &subject });
        }
        chunk_summary_finish(summary, 60 * NS_PER_SEC, frames);
        chunk_summary_free(summary);
}

static int file_of(const Buffer *content) {
        int fd = memfd_create("chunk", MFD_CLOEXEC);
        assert_int_equal(write_all(fd, content->data, content->size), 0);
        return fd;
}

static uint64_t count_ticks(unsigned thread_count, const char *thread_name, SummaryFacts *ret_facts) {
        _cleanup_(catalog_deinit) Catalog catalog = { 0 };
        _cleanup_(buffer_deinit) Buffer frames = { 0 };
        _cleanup_(input_freep) Input *input = NULL;
        const ReadOptions options = { 0 };
        SummaryFrame frame;
        Error error = { 0 };
        uint64_t count = 0;

        append_summary(false, thread_count, &frames);
        int fd = file_of(&frames);
        assert_true(summary_frame_find(fd, false, &frame));
        assert_true(lseek(fd, (off_t) frame.offset, SEEK_SET) > 0);
        assert_int_equal(catalog_init(&catalog), 0);
        assert_int_equal(input_new(fd, frame.size_bytes, &catalog, &options, &error, &input), 0);
        for (Event event; input_next(input, &error, &event) > 0;)
                if (!thread_name ||
                    streq(catalog_text(&catalog, catalog_thread(&catalog, event.sample.thread)->name),
                          thread_name))
                        count += event.sample.count;
        *ret_facts = frame.facts;
        return count;
}

static void summary_keeps_the_names_of_threads(void **state) {
        SummaryFacts facts;
        assert_int_equal(count_ticks(900, "thread-899", &facts), 2);
        assert_true(facts.has_thread_names);
}

static void summary_of_too_many_names_says_so_and_keeps_every_tick(void **state) {
        SummaryFacts facts;
        assert_int_equal(count_ticks(25000, NULL, &facts), 50000);
        assert_false(facts.has_thread_names);
}

static void frame_that_is_found_in_a_damaged_chunk_lies_within_it(void **state) {
        _cleanup_(buffer_deinit) Buffer frames = { 0 };
        SummaryFrame frame;
        uint64_t seed = 1;

        append_summary(true, 1, &frames);
        append_summary(false, 1, &frames);
        _cleanup_close_ int fd = file_of(&frames);
        assert_true(summary_frame_find(fd, true, &frame));
        assert_int_equal(frame.facts.since_ns, START_NS);

        for (unsigned round = 0; round < 20000; round++) {
                off_t at = (off_t) random_below(&seed, (uint32_t) frames.size);
                assert_int_equal(pwrite(fd, &(uint8_t){ (uint8_t) random_below(&seed, 256) }, 1, at), 1);
                if (summary_frame_find(fd, round % 2, &frame))
                        assert_true(frame.offset < frames.size &&
                                    frame.size_bytes < frames.size - frame.offset);
                assert_int_equal(pwrite(fd, frames.data + at, 1, at), 1);
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(summary_keeps_the_names_of_threads),
                cmocka_unit_test(summary_of_too_many_names_says_so_and_keeps_every_tick),
                cmocka_unit_test(frame_that_is_found_in_a_damaged_chunk_lies_within_it),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

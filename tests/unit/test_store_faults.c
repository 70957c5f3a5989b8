#include <fcntl.h>
#include <limits.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/paths.h"
#include "common/nettrace/reader.h"
#include "daemon/chunks/chunker.h"
#include "tests/unit/failing-calls.h"
#include "tests/unit/unit.h"

/* 2026-01-01T00:00:00Z */
#define OFFSET_NS (1767225600 * NS_PER_SEC)
#define BATCH_SAMPLES 20
#define BATCHES_IN_RUN 5
#define BATCH_COUNT (2 * BATCHES_IN_RUN)
#define CODE_ADDRESS 0x10000
#define MAX_STREAM_BYTES MIB
/* In memory, since there are thousands of syncs. */
#define FOLDER "/dev/shm"

/* Batch N is flushed at the end of second N, and its samples have N + 1 as their thread id. */
typedef struct Scene {
        char *folder;
        LiveProcess process;
        CapturedStack stack;
        bool is_stored[BATCH_COUNT];
        unsigned samples_found[BATCH_COUNT];
} Scene;

static void ignore_message(const LogEntry *entry, const char *text) {
}

static void add_batch(Scene *scene, Chunker *chunker, unsigned batch) {
        for (unsigned i = 0; i < BATCH_SAMPLES; i++) {
                scene->stack.frames[0].id = CODE_ADDRESS + i;
                chunker_add_sample(chunker,
                                   &(UnwoundSample){ .time_ns = batch * NS_PER_SEC + i,
                                                     .tid = batch + 1,
                                                     .process = &scene->process,
                                                     .stack = &scene->stack,
                                                     .subject = &(SampleSubject){ SUBJECT_CPU,
                                                                                  .period_ns = NS_PER_MS } });
        }
}

/* One life of the daemon, which closes two chunks and either closes or leaves the third. */
static void record(Scene *scene, unsigned first_batch, bool crash) {
        Totals totals = { 0 };
        Store *store = NULL;
        Chunker *chunker = NULL;

        if (store_open(scene->folder, &(Error){ 0 }, &store) < 0 ||
            chunker_new(&(ChunkerOptions){ .store = store,
                                           .totals = &totals,
                                           .backend = "bpf",
                                           .period_ns = NS_PER_MS,
                                           .chunk_ns = 2 * NS_PER_SEC,
                                           .max_stream_bytes = MAX_STREAM_BYTES },
                        &chunker) < 0) {
                store_free(store);
                return;
        }

        chunker_begin(chunker, OFFSET_NS + first_batch * NS_PER_SEC, OFFSET_NS);
        for (unsigned batch = first_batch; batch < first_batch + BATCHES_IN_RUN; batch++) {
                uint64_t stored_before = totals.samples;
                add_batch(scene, chunker, batch);
                chunker_flush(chunker, (batch + 1) * NS_PER_SEC);
                store_settle(store);
                scene->is_stored[batch] = totals.samples > stored_before;
        }
        if (!crash)
                chunker_end(chunker, OFFSET_NS + (first_batch + BATCHES_IN_RUN) * NS_PER_SEC);
        chunker_free(chunker);
        store_free(store);
        assert_int_equal(totals.samples + totals.losses.by_reason[LOSS_STORE_FAILED].samples,
                         BATCHES_IN_RUN * BATCH_SAMPLES);
}

static int read_memory(void *cursor, size_t size, Error *error, Bytes *ret) {
        *ret = cursor_bytes(cursor, MIN(size, cursor_remaining(cursor)));
        return 0;
}

static void count_samples(Scene *scene, int fd) {
        _cleanup_(buffer_deinit) Buffer packed = { 0 }, stream = { 0 };
        _cleanup_(nettrace_reader_freep) NettraceReader *reader = NULL;
        NettraceEvent event;
        Error error;
        int r;

        assert_int_equal(read_all(fd, MAX_STREAM_BYTES, &packed), 0);
        size_t size = ZSTD_decompress(buffer_reserve(&stream, MAX_STREAM_BYTES), MAX_STREAM_BYTES,
                                      packed.data, packed.size);
        assert_false(ZSTD_isError(size));

        Cursor cursor = cursor_make(stream.data, size, 0);
        assert_int_equal(nettrace_reader_new(read_memory, &cursor, 0, &error, &reader), 0);
        while ((r = nettrace_reader_next(reader, &error, &event)) > 0)
                if (streq(event.metadata->name, UNIVERSAL_CPU_EVENT))
                        scene->samples_found[event.thread->tid - 1]++;
        assert_int_equal(r, 0);
}

/* As the next start finds it, with nothing failing. */
static void assert_holds_what_was_stored(Scene *scene) {
        Store *store;

        assert_int_equal(store_open(scene->folder, &(Error){ 0 }, &store), 0);
        ARRAY_FOREACH(chunk, store_chunks(store)) {
                _cleanup_(chunk_reading_freep) ChunkReading *reading =
                        store_read_chunk(store, chunk->start_ns);
                store_settle(store);
                assert_false(chunk->open);
                count_samples(scene, chunk_reading_get(reading, &(StoreChunk){ 0 }));
        }
        store_free(store);

        for (unsigned batch = 0; batch < BATCH_COUNT; batch++)
                if (scene->samples_found[batch] != (scene->is_stored[batch] ? BATCH_SAMPLES : 0))
                        fail_msg("batch %u has %u samples", batch, scene->samples_found[batch]);
}

/* Returns how many calls could have failed. */
static unsigned crash_and_record_again(unsigned first_failure, unsigned last_failure, bool *ret_all_stored) {
        _cleanup_free_ Scene *scene = calloc(1, sizeof *scene);
        _cleanup_free_ char *folder = path_join(FOLDER, "nettraced-faults-XXXXXX");
        _cleanup_(mapping_source_unrefp) MappingSource *source = mapping_source_new("[anon]", NULL);

        *scene = (Scene){ mkdtemp(folder), .process = { .pid = 1, .serial = 1 },
                          .stack = { .count = 1, .whole = true } };
        assert_int_equal(address_space_map(&scene->process.address_space,
                                           &(MappingReport){ CODE_ADDRESS, CODE_ADDRESS + KIB }, source),
                         0);
        record(scene, 0, true);

        failing.count = 0;
        failing.first = first_failure;
        failing.last = last_failure;
        record(scene, BATCHES_IN_RUN, false);
        failing.last = 0;
        unsigned call_count = failing.count;

        assert_holds_what_was_stored(scene);
        *ret_all_stored = !memchr(scene->is_stored, false, sizeof scene->is_stored);
        address_space_deinit(&scene->process.address_space);
        remove_folder_tree(folder);
        return call_count;
}

static void fail_each_in_turn(bool for_good) {
        bool all_stored;
        unsigned call_count = crash_and_record_again(0, 0, &all_stored), costly_count = 0;
        assert_true(all_stored);

        for (unsigned number = 1; number <= call_count; number++) {
                crash_and_record_again(number, for_good ? UINT_MAX : number, &all_stored);
                costly_count += !all_stored;
        }
        assert_in_range(costly_count, BATCHES_IN_RUN, call_count - 1);
}

static void any_one_call_that_fails_costs_nothing_that_was_stored(void **state) {
        fail_each_in_turn(false);
}

static void nor_do_all_calls_failing_from_any_one_on(void **state) {
        fail_each_in_turn(true);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(any_one_call_that_fails_costs_nothing_that_was_stored),
                cmocka_unit_test(nor_do_all_calls_failing_from_any_one_on),
        };

        log_set_writer(ignore_message);
        return cmocka_run_group_tests(tests, NULL, NULL);
}

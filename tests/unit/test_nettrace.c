#include "common/base/clock.h"
#include "common/nettrace/reader.h"
#include "common/nettrace/universal.h"
#include "tests/unit/unit.h"

/* 2026-01-01T00:00:00Z */
#define SYNC_REALTIME_NS (1767225600 * NS_PER_SEC)
#define MAX_DEPTH 200

/* The same seed gives the same events, for the writer and for the check. */
typedef struct Script {
        uint64_t seed;
        NettraceOrigin origin;
        uint64_t frames[MAX_DEPTH];
        uint64_t value;
} Script;

static void script_advance(Script *script) {
        static const char *const names[] = { "", "main", "wörker" };
        uint64_t *seed = &script->seed;
        NettraceOrigin *origin = &script->origin;

        origin->timestamp_ns += random_below(seed, 3) * (int64_t) random_below(seed, 1000000);
        origin->pid = random_below(seed, 3);
        origin->tid = random_below(seed, 3) << 20;
        origin->cpu = random_below(seed, 2) * 200;
        origin->thread_name = names[random_below(seed, ELEMENTSOF(names))];
        origin->frames = script->frames;
        if (random_below(seed, 2) == 0) {
                origin->frame_count =
                        random_below(seed, 4) == 0 ? random_below(seed, MAX_DEPTH) : random_below(seed, 3);
                FOREACH_ARRAY(frame, script->frames, origin->frame_count)
                        *frame = random_next(seed);
        }
        script->value = random_next(seed) >> random_below(seed, 64);
}

static void write_script(uint64_t seed, size_t count, Buffer *out) {
        _cleanup_(nettrace_writer_freep) NettraceWriter *writer = NULL;
        NettraceHeader header = { .sync_realtime_ns = SYNC_REALTIME_NS,
                                  .sync_timestamp_ns = 0,
                                  .keys = &(NettraceKeyValue){ .key = "key", .value = "value" },
                                  .key_count = 1 };
        Script script = { .seed = seed };

        assert_int_equal(nettrace_writer_new(&header, &writer), 0);
        for (size_t i = 0; i < count; i++) {
                script_advance(&script);
                assert_int_equal(universal_write_cpu(writer, &script.origin, script.value), 0);
                if (i < 100 && i % 7 == 0)
                        assert_int_equal(nettrace_writer_flush(writer, out), 0);
        }
        assert_int_equal(nettrace_writer_finish(writer, 0, out), 0);
}

static int read_memory(void *cursor, size_t size, Error *error, Bytes *ret) {
        *ret = cursor_bytes(cursor, MIN(size, cursor_remaining(cursor)));
        return 0;
}

static void assert_is_next(NettraceEvent *event, Script *script) {
        const NettraceOrigin *origin = &script->origin;

        script_advance(script);
        assert_int_equal(event->realtime_ns, SYNC_REALTIME_NS + origin->timestamp_ns);
        assert_int_equal(event->cpu, origin->cpu);
        assert_int_equal(event->thread->pid, origin->pid);
        assert_int_equal(event->thread->tid, origin->tid);
        assert_string_equal(event->thread->name, origin->thread_name);
        assert_string_equal(event->metadata->name, "cpu");
        assert_int_equal(cursor_uleb(&event->payload), script->value);
        assert_int_equal(event->stack ? event->stack->frame_count : 0, origin->frame_count);
        if (event->stack)
                assert_memory_equal(event->stack->frames, origin->frames,
                                    origin->frame_count * sizeof(uint64_t));
}

/* Returns how the reading ended. Events are checked against the script, if there is one. */
static int read_events(const uint8_t *data, size_t size, Script *script, Error *error, size_t *count) {
        _cleanup_(nettrace_reader_freep) NettraceReader *reader = NULL;
        Cursor source = cursor_make(data, size, 0);
        NettraceEvent event;

        int r = nettrace_reader_new(read_memory, &source, 0, error, &reader);
        for (*count = 0; r >= 0 && (r = nettrace_reader_next(reader, error, &event)) > 0; (*count)++)
                if (script)
                        assert_is_next(&event, script);
        if (script && reader)
                assert_int_equal(nettrace_reader_lost(reader), 0);
        return r;
}

static void reader_gives_back_what_the_writer_was_given(void **state) {
        for (uint64_t seed = 0; seed < 30; seed++) {
                _cleanup_(buffer_deinit) Buffer trace = { 0 };
                /* The long one makes the writer split blocks, and forget its stacks. */
                size_t written = seed == 1 ? 120000 : seed * 20, count;
                Error error = { 0 };

                write_script(seed, written, &trace);
                assert_int_equal(
                        read_events(trace.data, trace.size, &(Script){ .seed = seed }, &error, &count), 0);
                assert_int_equal(count, written);
        }
}

static void stream_cut_at_any_byte_gives_each_event_as_soon_as_it_is_whole(void **state) {
        _cleanup_(buffer_deinit) Buffer trace = { 0 };
        size_t previous = 0, count = 0;
        Error error = { 0 };

        write_script(5, 40, &trace);
        for (size_t size = 0; size < trace.size; size++, previous = count) {
                assert_int_equal(read_events(trace.data, size, &(Script){ .seed = 5 }, &error, &count),
                                 -ENODATA);
                assert_in_range(count, previous, previous + 1);
        }
        assert_int_equal(count, 40);
}

static void any_changed_byte_is_read_or_refused_with_a_reason(void **state) {
        _cleanup_(buffer_deinit) Buffer trace = { 0 };
        size_t count, damaged = 0;

        write_script(6, 20, &trace);
        FOREACH_ARRAY(byte, trace.data, trace.size)
                for (unsigned bit = 0; bit < 8; bit++) {
                        Error error = { 0 };
                        *byte ^= 1U << bit;
                        int r = read_events(trace.data, trace.size, NULL, &error, &count);
                        *byte ^= 1U << bit;

                        damaged += r == -EBADMSG;
                        if (r == -EBADMSG)
                                assert_non_null(strstr(error.message, "at byte"));
                        else
                                assert_true(r == 0 || r == -ENODATA || r == -EPROTONOSUPPORT);
                }
        assert_true(damaged > 0);
}

static void append_block(Buffer *trace, NettraceBlockKind kind, const void *content, size_t size) {
        buffer_append_u32(trace, (uint32_t) size | (uint32_t) kind << 24);
        buffer_append(trace, content, size);
}
#define APPEND_BLOCK(trace, kind, literal) append_block(trace, kind, literal, sizeof(literal) - 1)

/* Not by our writer, and with a 1 kHz clock and 32-bit addresses, which that never uses. */
static void spell_out_two_samples(Buffer *trace) {
        // clang-format off
        buffer_append(trace, "Nettrace" "\0\0\0\0" "\6\0\0\0" "\0\0\0\0", 20);
        APPEND_BLOCK(trace, NETTRACE_BLOCK_TRACE,
                     "\xea\7" "\1\0" "\4\0" "\1\0" "\0\0" "\0\0" "\0\0" "\0\0" /* 2026-01-01 */
                     "\x0a\0\0\0\0\0\0\0" "\xe8\3\0\0\0\0\0\0"                 /* tick 10, 1000 a second */
                     "\4\0\0\0" "\0\0\0\0");
        APPEND_BLOCK(trace, NETTRACE_BLOCK_METADATA, "\0\0" "\x0c\0" "\1" "\1P" "\1" "\3cpu" "\0\0" "\0\0");
        APPEND_BLOCK(trace, NETTRACE_BLOCK_THREAD, "\5\0" "\1" "\2\x64" "\3\x65");
        APPEND_BLOCK(trace, NETTRACE_BLOCK_STACK, "\1\0\0\0" "\1\0\0\0" "\x08\0\0\0" "\x10\x11\x40\0" "\x10\x10\x40\0");
        APPEND_BLOCK(trace, NETTRACE_BLOCK_EVENT,
                     "\x14\0" "\1\0" "\x0b\0\0\0\0\0\0\0" "\x0c\0\0\0\0\0\0\0"
                     "\xcf" "\1" "\0\1\1" "\1" "\1" "\x0b" "\1" "\1" /* every field */
                     "\x40" "\1" "\1");                              /* only a tick and the payload */
        APPEND_BLOCK(trace, NETTRACE_BLOCK_END, "");
        // clang-format on
}

static void row_inherits_the_fields_that_it_leaves_out(void **state) {
        static const uint64_t frames[] = { 0x401110, 0x401010 };
        _cleanup_(nettrace_reader_freep) NettraceReader *reader = NULL;
        _cleanup_(buffer_deinit) Buffer trace = { 0 };
        NettraceEvent event;
        Error error = { 0 };

        spell_out_two_samples(&trace);
        Cursor source = cursor_make(trace.data, trace.size, 0);
        assert_int_equal(nettrace_reader_new(read_memory, &source, 0, &error, &reader), 0);
        for (int64_t ms = 1; ms <= 2; ms++) {
                assert_int_equal(nettrace_reader_next(reader, &error, &event), 1);
                assert_int_equal(event.realtime_ns, SYNC_REALTIME_NS + ms * NS_PER_MS);
                assert_int_equal(event.thread->pid, 100);
                assert_int_equal(event.thread->tid, 101);
                assert_int_equal(event.cpu, 1);
                assert_int_equal(event.stack->frame_count, ELEMENTSOF(frames));
                assert_memory_equal(event.stack->frames, frames, sizeof frames);
                assert_int_equal(cursor_uleb(&event.payload), 1);
        }
        assert_int_equal(nettrace_reader_next(reader, &error, &event), 0);
}

/* The trace above with these blocks before its end mark, read up to them. */
static NettraceReader *open_after_two_samples(Buffer *trace, const Buffer *blocks, Cursor *source) {
        NettraceReader *reader;
        NettraceEvent event;
        Error error;

        spell_out_two_samples(trace);
        trace->size -= sizeof(uint32_t);
        buffer_append(trace, blocks->data, blocks->size);
        APPEND_BLOCK(trace, NETTRACE_BLOCK_END, "");
        *source = cursor_make(trace->data, trace->size, 0);
        assert_int_equal(nettrace_reader_new(read_memory, source, 0, &error, &reader), 0);
        for (int i = 0; i < 2; i++)
                assert_int_equal(nettrace_reader_next(reader, &error, &event), 1);
        return reader;
}

#define EVENT_BLOCK_HEADER "\x14\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"

static void labels_override_the_opcode_and_version_of_the_metadata(void **state) {
        // clang-format off
#define FIELDS "\1\0" "\5\0" "\1x" "\x63" "??" /* of a type that is unknown */
        _cleanup_(buffer_deinit) Buffer trace = { 0 }, blocks = { 0 };
        APPEND_BLOCK(&blocks, 99, "a kind of block that is unknown");
        APPEND_BLOCK(&blocks, NETTRACE_BLOCK_METADATA,
                     "\0\0" "\x26\0" "\2" "\1P" "\7" "\1E" FIELDS
                     "\x13\0" "\6\1k\1v" "\1\x0b" "\x08\4" "\4\1t" "\x09\3" "\x63\1\x0c" /* unknown from 0x63 on */
                     "\1\x0d" "??");
        APPEND_BLOCK(&blocks, NETTRACE_BLOCK_LABEL_LIST,
                     "\1\0\0\0" "\4\0\0\0"
                     "\5\1k\1v" "\x87\0"                /* opcode 0 */
                     "\6\1k\x81\1" "\x09\4" "\x8a\x09"  /* version 9 */
                     "\x84" "spanspan"
                     "\xe3" "\x87\5");                  /* unknown */
        APPEND_BLOCK(&blocks, NETTRACE_BLOCK_EVENT,
                     EVENT_BLOCK_HEADER "\x47" "\2" "\2\1\1" "\1" "\x0d"
                     "\x50\0\1" "\x40\0" "\x50\0\2" "\x50\0\3" "\x50\0\4");
        APPEND_BLOCK(&blocks, NETTRACE_BLOCK_SEQUENCE_POINT, "\x0d\0\0\0\0\0\0\0" "\0\0\0\0" "\0\0\0\0");
        APPEND_BLOCK(&blocks, NETTRACE_BLOCK_EVENT, EVENT_BLOCK_HEADER "\x57" "\2" "\x08\1\1" "\1" "\x0d" "\1");
        // clang-format on
        static const struct {
                unsigned opcode, version;
        } expected[] = { { 11, 3 }, { 0, 3 }, { 0, 3 }, { 11, 9 }, { 11, 3 }, { 11, 3 }, { 11, 3 } };
        Cursor source;
        _cleanup_(nettrace_reader_freep) NettraceReader *reader =
                open_after_two_samples(&trace, &blocks, &source);
        NettraceEvent event;
        Error error;

        FOREACH_ARRAY(row, expected, ELEMENTSOF(expected)) {
                assert_int_equal(nettrace_reader_next(reader, &error, &event), 1);
                assert_int_equal(event.opcode, row->opcode);
                assert_int_equal(event.version, row->version);
                assert_int_equal(event.metadata->fields.size, sizeof FIELDS - 1);
                assert_memory_equal(event.metadata->fields.data, FIELDS, sizeof FIELDS - 1);
        }
        assert_int_equal(nettrace_reader_next(reader, &error, &event), 0);
        assert_int_equal(nettrace_reader_lost(reader), 0);
}

static void rows_sequence_points_and_removed_threads_all_show_dropped_events(void **state) {
        _cleanup_(buffer_deinit) Buffer trace = { 0 }, blocks = { 0 };
        // clang-format off
        APPEND_BLOCK(&blocks, NETTRACE_BLOCK_EVENT, EVENT_BLOCK_HEADER "\x47" "\1" "\3\1\1" "\1" "\x0d"); /* 4 */
        APPEND_BLOCK(&blocks, NETTRACE_BLOCK_SEQUENCE_POINT, "\x0d\0\0\0\0\0\0\0" "\0\0\0\0" "\1\0\0\0" "\1\x0e");
        APPEND_BLOCK(&blocks, NETTRACE_BLOCK_REMOVE_THREAD, "\1\x72");
        // clang-format on
        Cursor source;
        _cleanup_(nettrace_reader_freep) NettraceReader *reader =
                open_after_two_samples(&trace, &blocks, &source);
        NettraceEvent event;
        Error error;

        assert_int_equal(nettrace_reader_next(reader, &error, &event), 1);
        assert_int_equal(nettrace_reader_lost(reader), 1);
        assert_int_equal(nettrace_reader_next(reader, &error, &event), 0);
        assert_int_equal(nettrace_reader_lost(reader), 0x72 - 3);
}

static void text_declared_as_one_code_unit_becomes_an_array(void **state) {
        // clang-format off
        static const char declared[] = "\3\0" "\3\0\1a\x15" "\3\0\1b\x17" "\4\0\1c\x13\x17";
        static const char expected[] = "\3\0" "\3\0\1a\x15" "\4\0\1b\x13\x17" "\4\0\1c\x13\x17";
        // clang-format on
        _cleanup_(buffer_deinit) Buffer corrected = { 0 };

        universal_correct_fields((Bytes){ (const uint8_t *) declared, sizeof declared - 1 }, &corrected);
        assert_int_equal(corrected.size, sizeof expected - 1);
        assert_memory_equal(corrected.data, expected, corrected.size);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(reader_gives_back_what_the_writer_was_given),
                cmocka_unit_test(stream_cut_at_any_byte_gives_each_event_as_soon_as_it_is_whole),
                cmocka_unit_test(any_changed_byte_is_read_or_refused_with_a_reason),
                cmocka_unit_test(row_inherits_the_fields_that_it_leaves_out),
                cmocka_unit_test(labels_override_the_opcode_and_version_of_the_metadata),
                cmocka_unit_test(rows_sequence_points_and_removed_threads_all_show_dropped_events),
                cmocka_unit_test(text_declared_as_one_code_unit_becomes_an_array),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

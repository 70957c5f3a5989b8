#include "common/nettrace/v4-fields.h"
#include "common/nettrace/v4-reader.h"
#include "tests/unit/unit.h"

#define OPCODE_TAG 1
#define FIELDS_TAG 2
#define EVENT_COUNT 5

#define U32S(out, ...) \
        append_u32s(out, (const uint32_t[]){ __VA_ARGS__ }, sizeof((uint32_t[]){ __VA_ARGS__ }))
#define ASSERT_BYTES(bytes, literal)                                      \
        do {                                                              \
                assert_int_equal((bytes).size, sizeof(literal) - 1);      \
                assert_memory_equal((bytes).data, literal, (bytes).size); \
        } while (0)

static void append_u32s(Buffer *out, const uint32_t *values, size_t size) {
        buffer_append(out, values, size);
}

/* From Latin-1. */
static void append_wide(Buffer *out, const char *text) {
        do
                buffer_append_u16(out, (uint8_t) *text);
        while (*text++);
}

static size_t begin_size(Buffer *out) {
        buffer_append_u32(out, 0);
        return out->size - sizeof(uint32_t);
}

static void end_size(Buffer *out, size_t at, size_t uncounted_bytes) {
        memcpy(out->data + at, &(uint32_t){ (uint32_t) (out->size - at - uncounted_bytes) },
               sizeof(uint32_t));
}

static size_t begin_tag(Buffer *out, uint8_t tag) {
        size_t at = begin_size(out);
        buffer_append_u8(out, tag);
        return at;
}

static void end_tag(Buffer *out, size_t at) {
        end_size(out, at, sizeof(uint32_t) + 1);
}

static size_t begin_field(Buffer *out, const char *name) {
        size_t at = begin_size(out);
        append_wide(out, name);
        return at;
}

static void append_opcode(Buffer *out, uint8_t opcode) {
        size_t tag = begin_tag(out, OPCODE_TAG);
        buffer_append_u8(out, opcode);
        end_tag(out, tag);
}

static uint8_t transcode(const Buffer *record, size_t size, Buffer *fields) {
        buffer_clear(fields);
        return nettrace_v4_transcode_fields(cursor_make(record->data, size, 0), fields);
}

static void names_move_before_their_types(void **state) {
        _cleanup_(buffer_deinit) Buffer record = { 0 }, fields = { 0 };

        U32S(&record, 2, NETTRACE_TYPE_OBJECT, 1, NETTRACE_TYPE_UTF16_STRING);
        append_wide(&record, "\xe9");
        append_wide(&record, "o");
        U32S(&record, NETTRACE_TYPE_INT32);
        append_wide(&record, "n");

        assert_int_equal(transcode(&record, record.size, &fields), 0);
        // clang-format off
        ASSERT_BYTES(fields, "\2\0" "\x0b\0" "\1o" "\1" "\1\0" "\4\0" "\2\xc3\xa9" "\x12" "\3\0" "\1n" "\x09");
        // clang-format on
        for (size_t size = 0; size < record.size; size++) {
                (void) transcode(&record, size, &fields);
                assert_int_equal(fields.size, 0);
        }
}

static void tags_give_the_opcode_and_arrays_of_objects(void **state) {
        _cleanup_(buffer_deinit) Buffer record = { 0 }, fields = { 0 };

        U32S(&record, 0);
        size_t tag = begin_tag(&record, 77);
        buffer_append_text(&record, "unknown");
        end_tag(&record, tag);

        tag = begin_tag(&record, FIELDS_TAG);
        U32S(&record, 2);
        size_t outer = begin_field(&record, "o");
        U32S(&record, NETTRACE_TYPE_ARRAY, NETTRACE_TYPE_OBJECT, 1);
        size_t field = begin_field(&record, "n");
        U32S(&record, NETTRACE_TYPE_INT32, 0); /* with padding */
        end_size(&record, field, 0);
        end_size(&record, outer, 0);
        field = begin_field(&record, "m");
        U32S(&record, NETTRACE_TYPE_ARRAY, NETTRACE_TYPE_ARRAY, NETTRACE_TYPE_INT32);
        end_size(&record, field, 0);
        end_tag(&record, tag);
        append_opcode(&record, 9);

        assert_int_equal(transcode(&record, record.size, &fields), 9);
        // clang-format off
        ASSERT_BYTES(fields, "\2\0" "\x0b\0" "\1o" "\x13\1" "\1\0" "\3\0" "\1n" "\x09" "\5\0" "\1m" "\x13\x13\x09");
        // clang-format on
}

static void unknown_type_costs_the_fields_and_not_the_opcode(void **state) {
        static const uint32_t types[] = { 0, 2, NETTRACE_TYPE_ARRAY, NETTRACE_TYPE_VARUINT, 0x109 };

        FOREACH_ARRAY(type, types, ELEMENTSOF(types)) {
                _cleanup_(buffer_deinit) Buffer record = { 0 }, fields = { 0 };
                U32S(&record, 2, NETTRACE_TYPE_INT32);
                append_wide(&record, "known");
                U32S(&record, *type);
                append_wide(&record, "unknown");
                append_opcode(&record, 2);

                assert_int_equal(transcode(&record, record.size, &fields), 2);
                assert_int_equal(fields.size, 0);
        }
}

static void nest_plain_objects(Buffer *record, unsigned depth) {
        for (unsigned i = 0; i < depth; i++)
                U32S(record, 1, NETTRACE_TYPE_OBJECT);
        U32S(record, 0);
        for (unsigned i = 0; i < depth; i++)
                append_wide(record, "o");
}

static void append_sized_objects(Buffer *record, unsigned depth) {
        U32S(record, depth > 0);
        if (depth == 0)
                return;
        size_t field = begin_field(record, "o");
        U32S(record, NETTRACE_TYPE_OBJECT);
        append_sized_objects(record, depth - 1);
        end_size(record, field, 0);
}

static void nest_sized_objects(Buffer *record, unsigned depth) {
        U32S(record, 0);
        size_t tag = begin_tag(record, FIELDS_TAG);
        append_sized_objects(record, depth);
        end_tag(record, tag);
}

static void nest_arrays(Buffer *record, unsigned depth) {
        U32S(record, 0);
        size_t tag = begin_tag(record, FIELDS_TAG);
        U32S(record, 1);
        size_t field = begin_field(record, "m");
        for (unsigned i = 0; i < depth; i++)
                U32S(record, NETTRACE_TYPE_ARRAY);
        U32S(record, NETTRACE_TYPE_INT32);
        end_size(record, field, 0);
        end_tag(record, tag);
}

static void fields_that_nest_beyond_the_limit_are_dropped(void **state) {
        static void (*const shapes[])(Buffer *, unsigned) = { nest_plain_objects, nest_sized_objects,
                                                              nest_arrays };

        for (size_t shape = 0; shape < ELEMENTSOF(shapes); shape++)
                for (unsigned depth = 1; depth < 2 * NETTRACE_MAX_FIELD_NESTING; depth++) {
                        _cleanup_(buffer_deinit) Buffer record = { 0 }, fields = { 0 };
                        shapes[shape](&record, depth);
                        (void) transcode(&record, record.size, &fields);
                        assert_int_equal(fields.size > 0, depth <= NETTRACE_MAX_FIELD_NESTING);
                }
}

static void begin_object(Buffer *out, uint8_t tag, const char *type, uint32_t version,
                         uint32_t needed_version) {
        buffer_append(out, (uint8_t[]){ tag, tag, 1 }, 3);
        U32S(out, version, needed_version, (uint32_t) strlen(type));
        buffer_append_text(out, type);
        buffer_append_u8(out, 6);
}

static void append_serializer_header(Buffer *out) {
        U32S(out, 20);
        buffer_append_text(out, "!FastSerialization.1");
}

static void pad(Buffer *out) {
        while (out->size % 4 != 0)
                buffer_append_u8(out, 0);
}

/* Its thread is `tick` + 100, and its frames count up from `tick`. */
static void append_netperf_row(Buffer *out, uint32_t metadata_id, uint32_t tick, Bytes payload,
                               uint32_t depth) {
        size_t row = begin_size(out);
        U32S(out, metadata_id, tick + 100, tick, 0);
        buffer_append(out, (uint8_t[32]){ 0 }, 32);
        U32S(out, (uint32_t) payload.size);
        buffer_append(out, payload.data, payload.size);
        U32S(out, depth * 4);
        for (uint32_t i = 0; i < depth; i++)
                U32S(out, tick + i);
        pad(out);
        end_size(out, row, sizeof(uint32_t));
}

/* Event N has N bytes of payload and N frames, and ends at ends[N]. */
static void write_netperf(Buffer *out, size_t ends[EVENT_COUNT]) {
        _cleanup_(buffer_deinit) Buffer record = { 0 };
        U32S(&record, 1);
        append_wide(&record, "Provider");
        U32S(&record, 42);
        append_wide(&record, "Event");
        U32S(&record, 0, 0, 7, 4, 1, NETTRACE_TYPE_INT32); /* keywords, version, level, one field */
        append_wide(&record, "n");

        append_serializer_header(out);
        begin_object(out, 4, "Trace", 3, 0);
        buffer_append(out, (uint16_t[]){ 2026, 1, 4, 1, 0, 0, 0, 0 }, 16);
        U32S(out, 0, 0, 1000, 0, 4, 1234, 8, 1000000);
        buffer_append_u8(out, 6);

        begin_object(out, 4, "EventBlock", 1, 0);
        size_t block = begin_size(out);
        pad(out);
        size_t content = out->size;
        append_netperf_row(out, 0, 0, (Bytes){ record.data, record.size }, 0);
        for (uint32_t i = 0; i < EVENT_COUNT; i++) {
                append_netperf_row(out, 1, i, (Bytes){ (const uint8_t *) "abcde", i }, i);
                ends[i] = out->size;
        }
        end_size(out, block, content - block);
        buffer_append(out, "\6\1", 2);
}

static void assert_is_event(NettraceV4Event *event, size_t number) {
        assert_string_equal(event->metadata->provider, "Provider");
        assert_string_equal(event->metadata->name, "Event");
        assert_int_equal(event->metadata->id, 42);
        assert_int_equal(event->metadata->version, 7);
        ASSERT_BYTES(event->metadata->fields, "\1\0\3\0\1n\x09");
        assert_int_equal(event->row->thread, number + 100);
        assert_int_equal(event->row->timestamp, number);
        assert_true(event->row->sorted);
        assert_int_equal(event->payload.size, number);
        assert_memory_equal(event->payload.data, "abcde", number);
        assert_int_equal(event->stack ? event->stack->frame_count : 0, number);
        if (!event->stack)
                return;
        for (size_t i = 0; i < number; i++)
                assert_int_equal(event->stack->frames[i], number + i);
        assert_int_equal(event->stack->memo.tag, 0);
        event->stack->memo.tag = 1;
}

/* Feeds a byte at a time, and returns how the reading ended. */
static int read_events(const uint8_t *data, size_t size, Error *error, size_t *count) {
        _cleanup_(nettrace_v4_reader_freep) NettraceV4Reader *reader = NULL;
        NettraceV4Event event;
        int r = -EAGAIN;

        assert_int_equal(nettrace_v4_reader_new(&(NettraceV4Options){ .max_bytes = MIB, .with_stacks = true },
                                                &reader),
                         0);
        *count = 0;
        for (size_t fed = 0; r == -EAGAIN; fed++) {
                assert_true(fed <= size);
                if (fed < size)
                        assert_int_equal(nettrace_v4_reader_feed(reader, (Bytes){ data + fed, 1 }), 0);
                else
                        nettrace_v4_reader_end_input(reader);
                while ((r = nettrace_v4_reader_next(reader, error, &event)) > 0)
                        assert_is_event(&event, (*count)++);
        }
        if (r == 0) {
                assert_memory_equal(
                        nettrace_v4_reader_trace(reader),
                        (&(NettraceV4Trace){
                                .version = 3, .pid = 1234, .cpu_count = 8, .period_ns = 1000000 }),
                        sizeof(NettraceV4Trace));
                assert_int_equal(nettrace_v4_reader_offset(reader), size);
        }
        return r;
}

static void netperf_cut_at_any_byte_gives_its_whole_events(void **state) {
        _cleanup_(buffer_deinit) Buffer trace = { 0 };
        size_t ends[EVENT_COUNT], whole = 0, count;
        Error error;

        write_netperf(&trace, ends);
        for (size_t size = 1; size <= trace.size; size++) {
                whole += whole < EVENT_COUNT && ends[whole] == size;
                assert_true(nettrace_v4_recognises((Bytes){ trace.data, size }));
                assert_int_equal(read_events(trace.data, size, &error, &count),
                                 size < trace.size ? -ENODATA : 0);
                assert_int_equal(count, whole);
        }
}

static void netperf_row_that_overruns_is_damage_at_its_offset(void **state) {
        _cleanup_(buffer_deinit) Buffer trace = { 0 }, expected = { 0 };
        size_t ends[EVENT_COUNT], count;
        Error error;

        write_netperf(&trace, ends);
        trace.data[ends[1]] -= 8;
        buffer_printf(&expected, "at byte %zu:", ends[1]);
        assert_int_equal(read_events(trace.data, trace.size, &error, &count), -EBADMSG);
        assert_int_equal(count, 2);
        assert_non_null(strstr(error.message, buffer_text(&expected)));
}

static void other_versions_are_refused_by_name(void **state) {
        static const struct {
                const char *magic, *type;
                uint32_t version, needed_version;
                const char *name;
        } cases[] = {
                { "", "Microsoft.DotNet.Runtime.EventPipeFile", 1, 0, "netperf version 1" },
                { "", "Microsoft.DotNet.Runtime.EventPipeFile", 2, 0, "netperf version 2" },
                { "", "Trace", 4, 4, "netperf version 4" },
                { NETTRACE_MAGIC, "Trace", 9, 9, "NetTrace version 9" },
        };

        FOREACH_ARRAY(row, cases, ELEMENTSOF(cases)) {
                _cleanup_(buffer_deinit) Buffer trace = { 0 };
                size_t count;
                Error error;

                buffer_append_text(&trace, row->magic);
                append_serializer_header(&trace);
                begin_object(&trace, *row->magic ? 5 : 4, row->type, row->version, row->needed_version);
                assert_true(nettrace_v4_recognises((Bytes){ trace.data, trace.size }));
                assert_int_equal(read_events(trace.data, trace.size, &error, &count), -EPROTONOSUPPORT);
                assert_non_null(strstr(error.message, row->name));
        }
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(names_move_before_their_types),
                cmocka_unit_test(tags_give_the_opcode_and_arrays_of_objects),
                cmocka_unit_test(unknown_type_costs_the_fields_and_not_the_opcode),
                cmocka_unit_test(fields_that_nest_beyond_the_limit_are_dropped),
                cmocka_unit_test(netperf_cut_at_any_byte_gives_its_whole_events),
                cmocka_unit_test(netperf_row_that_overruns_is_damage_at_its_offset),
                cmocka_unit_test(other_versions_are_refused_by_name),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}

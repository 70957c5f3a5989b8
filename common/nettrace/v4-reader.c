#include "common/nettrace/v4-reader.h"

#include "common/nettrace/utf16.h"

#define STREAM_HEADER "Nettrace\x14\0\0\0!FastSerialization.1"
#define FORMAT_VERSION 4
#define BLOCK_VERSION 2
#define TRACE_OBJECT_BYTES 48
#define BLOCK_ALIGNMENT 4
#define MAX_TYPE_NAME_BYTES 64
/* Threads come and go, and only a sequence point says which are left. Past this, all start afresh. */
#define MAX_THREADS 16384
/* Lets a map that takes no zero hold any sequence number. */
#define SEQUENCE_PRESENT (UINT64_C(1) << 32)

enum {
        TAG_NULL = 1,
        TAG_BEGIN = 5,
        TAG_END = 6,
};

struct NettraceV4Reader {
        NettraceV4Options options;
        Buffer input;
        size_t used_bytes; /* of the input */
        uint64_t offset;   /* of the input's first byte */
        bool has_header, has_origin, at_end;
        int failure;

        NettraceOrigin origin;
        NettraceDefinitions metadata, stacks;
        NettraceRows rows;
        IdMap sequences; /* the latest of each capture thread */
        uint64_t lost_count;
};

int nettrace_v4_reader_new(const NettraceV4Options *options, NettraceV4Reader **ret) {
        NettraceV4Reader *reader = calloc(1, sizeof *reader);
        if (!reader)
                return -ENOMEM;

        reader->options = *options;
        reader->metadata.max_bytes = reader->stacks.max_bytes = options->max_bytes;
        *ret = reader;
        return 0;
}

void nettrace_v4_reader_free(NettraceV4Reader *reader) {
        if (!reader)
                return;
        buffer_deinit(&reader->input);
        nettrace_definitions_clear(&reader->metadata);
        nettrace_definitions_clear(&reader->stacks);
        id_map_deinit(&reader->sequences);
        free(reader);
}

int nettrace_v4_reader_feed(NettraceV4Reader *reader, Bytes bytes) {
        buffer_append(&reader->input, bytes.data, bytes.size);
        return buffer_status(&reader->input);
}

/* A quiet stream holds no buffer. */
static void drop_used_input(NettraceV4Reader *reader) {
        if (reader->used_bytes == reader->input.size) {
                buffer_deinit(&reader->input);
        } else if (reader->used_bytes > 0)
                buffer_consume(&reader->input, reader->used_bytes);
        reader->offset += TAKE_GENERIC(reader->used_bytes, 0);
}

/* A thread that is not known may start at any number. */
static void count_lost(NettraceV4Reader *reader, uint64_t thread, uint32_t last_written) {
        uint64_t known = id_map_get_number(&reader->sequences, thread);
        int32_t gap = (int32_t) (last_written - (uint32_t) known);
        if (known != 0 && gap > 0)
                reader->lost_count += (uint64_t) gap;
}

static int note_sequence(NettraceV4Reader *reader, uint64_t thread, uint32_t sequence) {
        if (reader->sequences.count >= MAX_THREADS)
                id_map_clear(&reader->sequences);
        return id_map_put_number(&reader->sequences, thread, SEQUENCE_PRESENT | sequence);
}

static int read_trace(NettraceV4Reader *reader, Cursor *content, Error *error) {
        reader->has_origin = true;
        return nettrace_read_origin(content, error, &reader->origin);
}

static int read_events(NettraceV4Reader *reader, Cursor *content, Error *error) {
        nettrace_rows_begin(&reader->rows, *content, FORMAT_VERSION);
        return nettrace_check(&reader->rows.rest, "an Event block's header has a wrong size", error);
}

static int read_description(NettraceV4Reader *reader, Cursor *record, Error *error) {
        _cleanup_(buffer_deinit) Buffer names = { 0 };
        uint32_t id = cursor_u32(record);
        utf16_read(record, &names);
        buffer_append_u8(&names, 0);
        size_t name_offset = names.size;
        uint32_t event_id = cursor_u32(record);
        utf16_read(record, &names);

        void *room;
        int r = nettrace_check(record, "an event's description is incomplete", error);
        if (r < 0 || (r = buffer_status(&names)) < 0 ||
            (r = nettrace_define(&reader->metadata, id, sizeof(NettraceMetadata) + names.size + 1,
                                 record->origin, error, &room)) < 0)
                return r;

        NettraceMetadata *metadata = room;
        metadata->id = event_id;
        metadata->provider = memcpy(metadata + 1, names.data, names.size);
        metadata->name = metadata->provider + name_offset;
        return 0;
}

static int read_metadata(NettraceV4Reader *reader, Cursor *content, Error *error) {
        NettraceRows rows;

        for (nettrace_rows_begin(&rows, *content, FORMAT_VERSION); cursor_remaining(&rows.rest) > 0;) {
                Cursor record = nettrace_rows_next(&rows);
                int r = read_description(reader, &record, error);
                if (r < 0)
                        return r;
        }
        return nettrace_check(&rows.rest, "a Metadata block is incomplete", error);
}

static int read_stacks(NettraceV4Reader *reader, Cursor *content, Error *error) {
        if (!reader->options.with_stacks)
                return 0;
        return nettrace_read_stacks(content, reader->origin.pointer_bytes, &reader->stacks, error);
}

static int read_sequence_point(NettraceV4Reader *reader, Cursor *content, Error *error) {
        nettrace_definitions_clear(&reader->stacks);
        (void) cursor_u64(content); /* the time */
        for (uint32_t left = cursor_u32(content); left > 0; left--) {
                uint64_t thread = cursor_u64(content);
                uint32_t sequence = cursor_u32(content);
                if (content->failed)
                        break;
                count_lost(reader, thread, sequence);
                if (note_sequence(reader, thread, sequence) < 0)
                        return -ENOMEM;
        }
        return nettrace_check(content, "a sequence point is incomplete", error);
}

static const struct {
        const char *name;
        int (*read)(NettraceV4Reader *reader, Cursor *content, Error *error);
} block_types[] = {
        { "EventBlock", read_events },
        { "MetadataBlock", read_metadata },
        { "StackBlock", read_stacks },
        { "SPBlock", read_sequence_point },
};

/* After the tag that opens it. */
static int read_object(NettraceV4Reader *reader, Cursor *input, Error *error) {
        uint64_t offset = cursor_offset(input) - 1;
        bool tags_right = cursor_u16(input) == (TAG_BEGIN | TAG_NULL << 8);
        (void) cursor_u32(input); /* the writer's version */
        uint32_t needed_version = cursor_u32(input), name_size = cursor_u32(input);
        if (input->failed)
                return -EAGAIN;
        if (!tags_right || name_size > MAX_TYPE_NAME_BYTES)
                return nettrace_damage(error, offset, "an object has no type");

        Bytes name = cursor_bytes(input, name_size);
        tags_right = cursor_u8(input) == TAG_END;
        bool is_trace = bytes_equal_text(name, "Trace");
        uint32_t size = is_trace ? TRACE_OBJECT_BYTES : cursor_u32(input);
        if (size > reader->options.max_bytes && !is_trace)
                return nettrace_damage(error, offset, "a block is too big");
        cursor_skip(input, is_trace ? 0 : -cursor_offset(input) % BLOCK_ALIGNMENT);
        Cursor content = cursor_split(input, size);
        tags_right &= cursor_u8(input) == TAG_END;
        if (input->failed)
                return -EAGAIN;

        if (!tags_right)
                return nettrace_damage(error, offset, "an object does not end where it should");
        if (is_trace == reader->has_origin)
                return nettrace_damage(error, offset, "the Trace object must come first, and once");
        if (needed_version > (is_trace ? FORMAT_VERSION : BLOCK_VERSION))
                return error_set(error, -EPROTONOSUPPORT,
                                 "needs a newer reader of NetTrace. Upgrade nettraced");
        if (is_trace)
                return read_trace(reader, &content, error);
        FOREACH_ARRAY(type, block_types, ELEMENTSOF(block_types))
                if (bytes_equal_text(name, type->name))
                        return type->read(reader, &content, error);
        return nettrace_damage(error, offset, "an object's type is unknown");
}

static int read_header(NettraceV4Reader *reader, Cursor *input, Error *error) {
        Bytes header = cursor_bytes(input, sizeof STREAM_HEADER - 1);
        if (input->failed)
                return -EAGAIN;
        if (memcmp(header.data, STREAM_HEADER, header.size) != 0)
                return nettrace_damage(error, 0, "it does not start as NetTrace version 4 does");
        reader->has_header = true;
        return 0;
}

static int read_item(NettraceV4Reader *reader, Cursor *input, Error *error) {
        if (!reader->has_header)
                return read_header(reader, input, error);

        uint8_t tag = cursor_u8(input);
        if (input->failed)
                return -EAGAIN;
        if (tag == TAG_BEGIN)
                return read_object(reader, input, error);
        if (tag != TAG_NULL)
                return nettrace_damage(error, cursor_offset(input) - 1,
                                       "neither an object nor the end follows");
        reader->at_end = true;
        return 0;
}

static int read_row(NettraceV4Reader *reader, Error *error, NettraceV4Event *ret) {
        const NettraceRow *row = &reader->rows.row;
        uint64_t offset = cursor_offset(&reader->rows.rest);
        Cursor payload = nettrace_rows_next(&reader->rows);
        if (payload.failed)
                return nettrace_damage(error, offset, "an event overruns its block");

        NettraceMetadata *metadata = id_map_get(&reader->metadata.by_id, row->metadata_id);
        if (!metadata)
                return nettrace_damage(error, offset, "an event's type is not defined");
        count_lost(reader, row->capture_thread, row->sequence - 1);
        if (note_sequence(reader, row->capture_thread, row->sequence) < 0)
                return -ENOMEM;

        NettraceStack *stack = row->stack_id != 0 ? id_map_get(&reader->stacks.by_id, row->stack_id) : NULL;
        *ret = (NettraceV4Event){ row, metadata, stack, payload };
        return 1;
}

static int read_next(NettraceV4Reader *reader, Error *error, NettraceV4Event *ret) {
        while (cursor_remaining(&reader->rows.rest) == 0) {
                if (reader->at_end)
                        return 0;

                Cursor input = cursor_make(reader->input.data, reader->input.size, reader->offset);
                cursor_seek(&input, reader->used_bytes);
                int r = read_item(reader, &input, error);
                if (r < 0)
                        return r;
                reader->used_bytes = input.position;
        }
        return read_row(reader, error, ret);
}

int nettrace_v4_reader_next(NettraceV4Reader *reader, Error *error, NettraceV4Event *ret) {
        int r = reader->failure ?: read_next(reader, error, ret);
        if (r == -EAGAIN)
                drop_used_input(reader);
        else if (r < 0)
                reader->failure = r;
        return r;
}

const NettraceOrigin *nettrace_v4_reader_origin(const NettraceV4Reader *reader) {
        return &reader->origin;
}

uint64_t nettrace_v4_reader_lost(const NettraceV4Reader *reader) {
        return reader->lost_count;
}

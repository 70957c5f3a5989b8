#include "common/nettrace/v4-reader.h"

#include "common/nettrace/utf16.h"
#include "common/nettrace/v4-fields.h"

/* A netperf file starts with this, and later versions have their magic before it. */
#define SERIALIZER_HEADER "\x14\0\0\0!FastSerialization.1"
#define NETPERF_VERSION 3
#define NETPERF_TRACE_TYPE "Microsoft.DotNet.Runtime.EventPipeFile"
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
        TAG_NETPERF_BEGIN = 4,
        TAG_BEGIN = 5,
        TAG_END = 6,
};

struct NettraceV4Reader {
        NettraceV4Options options;
        Buffer input;
        size_t used_bytes; /* of the input */
        uint64_t offset;   /* of the input's first byte */
        bool has_header, has_origin, at_end;
        bool input_ended, rows_partial;
        int failure;

        NettraceSyncPoint origin;
        NettraceV4Trace trace;
        NettraceDefinitions metadata, stacks;
        Buffer inline_stack; /* netperf's latest, as a NettraceStack */
        NettraceRows rows;
        IdMap sequences; /* the latest of each capture thread */
        uint64_t lost_count, sequence_points;
};

bool nettrace_v4_recognises(Bytes head) {
        Cursor input = cursor_make(head.data, head.size, 0);
        if (!bytes_equal_text(cursor_bytes(&input, strlen(NETTRACE_MAGIC)), NETTRACE_MAGIC))
                input = cursor_make(head.data, head.size, 0);

        Bytes rest = cursor_bytes(&input, MIN(cursor_remaining(&input), sizeof SERIALIZER_HEADER - 1));
        return rest.size > 0 && memcmp(rest.data, SERIALIZER_HEADER, rest.size) == 0;
}

static bool is_netperf(const NettraceV4Reader *reader) {
        return reader->trace.version == NETPERF_VERSION;
}

static uint8_t begin_tag(const NettraceV4Reader *reader) {
        return is_netperf(reader) ? TAG_NETPERF_BEGIN : TAG_BEGIN;
}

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
        buffer_deinit(&reader->inline_stack);
        id_map_deinit(&reader->sequences);
        free(reader);
}

int nettrace_v4_reader_feed(NettraceV4Reader *reader, Bytes bytes) {
        buffer_append(&reader->input, bytes.data, bytes.size);
        return buffer_status(&reader->input);
}

void nettrace_v4_reader_end_input(NettraceV4Reader *reader) {
        reader->input_ended = true;
}

/* A quiet stream holds no buffer. */
static void drop_used_input(NettraceV4Reader *reader) {
        if (reader->used_bytes == reader->input.size) {
                buffer_deinit(&reader->input);
        } else if (reader->used_bytes > 0)
                buffer_consume(&reader->input, reader->used_bytes);
        reader->offset += TAKE_GENERIC(reader->used_bytes, 0);
}

static void count_lost(NettraceV4Reader *reader, uint64_t thread, uint32_t last_written) {
        uint64_t known = id_map_get_number(&reader->sequences, thread);
        if (known != 0 || reader->options.counts_from_one)
                reader->lost_count += nettrace_sequence_gap((uint32_t) known, last_written);
}

static int note_sequence(NettraceV4Reader *reader, uint64_t thread, uint32_t sequence) {
        if (reader->sequences.count >= MAX_THREADS) {
                id_map_clear(&reader->sequences);
                reader->options.counts_from_one = false;
        }
        return id_map_put_number(&reader->sequences, thread, SEQUENCE_PRESENT | sequence);
}

static int read_trace(NettraceV4Reader *reader, Cursor *content, Error *error) {
        int r = nettrace_read_origin(content, error, &reader->origin);
        reader->has_origin = true;
        reader->trace.pid = cursor_u32(content);
        reader->trace.cpu_count = cursor_u32(content);
        reader->trace.period_ns = cursor_u32(content);
        return r;
}

static void begin_rows(NettraceV4Reader *reader, Cursor content) {
        if (is_netperf(reader))
                reader->rows = (NettraceRows){ .rest = content, .row.sorted = true };
        else
                nettrace_rows_begin(&reader->rows, content, FORMAT_VERSION);
}

static int read_events(NettraceV4Reader *reader, Cursor *content, Error *error) {
        begin_rows(reader, *content);
        return nettrace_check(&reader->rows.rest, "an Event block's header has a wrong size", error);
}

static int read_description(NettraceV4Reader *reader, Cursor *record, Error *error) {
        _cleanup_(buffer_deinit) Buffer parts = { 0 }; /* provider, NUL, name, NUL, fields */
        uint32_t id = cursor_u32(record);
        utf16_read(record, &parts);
        buffer_append_u8(&parts, 0);
        size_t name_offset = parts.size;
        uint32_t event_id = cursor_u32(record);
        utf16_read(record, &parts);
        buffer_append_u8(&parts, 0);
        int r = nettrace_check(record, "an event's description is incomplete", error);
        if (r < 0)
                return r;

        (void) cursor_u64(record); /* the keywords */
        uint32_t version = cursor_u32(record);
        (void) cursor_u32(record); /* the level */
        size_t fields_offset = parts.size;
        uint8_t opcode = nettrace_v4_transcode_fields(*record, &parts);

        if (parts.failed)
                return -ENOMEM;

        void *room;
        r = nettrace_define(&reader->metadata, id, sizeof(NettraceMetadata) + parts.size, record->origin,
                            error, &room);
        if (r < 0)
                return r;

        NettraceMetadata *metadata = room;
        metadata->id = event_id;
        metadata->provider = memcpy(metadata + 1, parts.data, parts.size);
        metadata->name = metadata->provider + name_offset;
        metadata->fields =
                (Bytes){ (uint8_t *) metadata->provider + fields_offset, parts.size - fields_offset };
        metadata->version = (uint16_t) MIN(version, (uint32_t) UINT16_MAX);
        metadata->opcode = opcode;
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
        reader->sequence_points++;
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

typedef struct BlockType {
        const char *name;
        int (*read)(NettraceV4Reader *reader, Cursor *content, Error *error);
} BlockType;

static const BlockType block_types[] = {
        { "EventBlock", read_events },
        { "MetadataBlock", read_metadata },
        { "StackBlock", read_stacks },
        { "SPBlock", read_sequence_point },
};

static const BlockType *find_block_type(Bytes name) {
        FOREACH_ARRAY(type, block_types, ELEMENTSOF(block_types))
                if (bytes_equal_text(name, type->name))
                        return type;
        return NULL;
}

/* Only an object's type tells where it ends, so one that is not known cannot be skipped. */
static int refuse_type(Bytes name, uint64_t offset, Error *error) {
        bool is_name = name.size > 0;
        FOREACH_ARRAY(letter, name.data, name.size)
                is_name &= *letter > ' ' && *letter <= '~';
        if (!is_name)
                return nettrace_damage(error, offset, "an object has no type");
        return error_set(error, -EPROTONOSUPPORT,
                         "has an object of the unknown type \"%.*s\" at byte %" PRIu64
                         ", which this format gives no way to skip. Upgrade nettraced",
                         (int) name.size, (const char *) name.data, offset);
}

static int check_version(const NettraceV4Reader *reader, bool is_trace, uint32_t version,
                         uint32_t needed_version, Error *error) {
        if (is_trace && is_netperf(reader) && version < NETPERF_VERSION)
                return error_set(error, -EPROTONOSUPPORT,
                                 "is netperf version %" PRIu32 ", and only versions 3 to 6 are read. Record "
                                 "it again with .NET Core 2.1 or later",
                                 version);
        if (is_trace && needed_version > reader->trace.version)
                return error_set(error, -EPROTONOSUPPORT,
                                 "is %s version %" PRIu32 " in a form that is not known. Upgrade nettraced",
                                 is_netperf(reader) ? "netperf" : "NetTrace", needed_version);
        if (!is_trace && needed_version > BLOCK_VERSION)
                return error_set(error, -EPROTONOSUPPORT,
                                 "has a NetTrace block of version %" PRIu32
                                 ", which needs a newer reader. Upgrade nettraced",
                                 needed_version);
        return 0;
}

/* Of a block that is cut short, only events are of any use. */
static int read_partial_events(NettraceV4Reader *reader, Cursor *input, uint32_t size) {
        begin_rows(reader, cursor_split(input, MIN((size_t) size, cursor_remaining(input))));
        reader->rows_partial = true;
        return 0;
}

/* After the tag that opens it. */
static int read_object(NettraceV4Reader *reader, Cursor *input, Error *error) {
        uint64_t offset = cursor_offset(input) - 1;
        bool tags_right = cursor_u16(input) == (begin_tag(reader) | TAG_NULL << 8);
        uint32_t version = cursor_u32(input), needed_version = cursor_u32(input);
        uint32_t name_size = cursor_u32(input);
        if (input->failed)
                return -EAGAIN;
        if (!tags_right || name_size > MAX_TYPE_NAME_BYTES)
                return nettrace_damage(error, offset, "an object has no type");

        Bytes name = cursor_bytes(input, name_size);
        tags_right = cursor_u8(input) == TAG_END;
        if (input->failed)
                return -EAGAIN;
        bool is_trace = bytes_equal_text(name, "Trace") || bytes_equal_text(name, NETPERF_TRACE_TYPE);
        if (is_trace == reader->has_origin)
                return nettrace_damage(error, offset, "the Trace object must come first, and once");
        const BlockType *type = find_block_type(name);
        if (!is_trace && !type)
                return refuse_type(name, offset, error);
        int r = check_version(reader, is_trace, version, needed_version, error);
        if (r < 0)
                return r;

        uint32_t size = is_trace ? TRACE_OBJECT_BYTES : cursor_u32(input);
        if (size > reader->options.max_bytes && !is_trace)
                return nettrace_damage(error, offset, "a block is too big");
        cursor_skip(input, is_trace ? 0 : -cursor_offset(input) % BLOCK_ALIGNMENT);
        if (reader->input_ended && cursor_remaining(input) <= size && bytes_equal_text(name, "EventBlock"))
                return read_partial_events(reader, input, size);
        Cursor content = cursor_split(input, size);
        tags_right &= cursor_u8(input) == TAG_END;
        if (input->failed)
                return -EAGAIN;

        if (!tags_right)
                return nettrace_damage(error, offset, "an object does not end where it should");
        return type ? type->read(reader, &content, error) : read_trace(reader, &content, error);
}

static int read_header(NettraceV4Reader *reader, Cursor *input, Error *error) {
        Cursor after_magic = *input;
        bool has_magic = bytes_equal_text(cursor_bytes(&after_magic, strlen(NETTRACE_MAGIC)), NETTRACE_MAGIC);
        if (has_magic)
                *input = after_magic;

        Cursor header = cursor_split(input, sizeof SERIALIZER_HEADER - 1);
        if (input->failed)
                return -EAGAIN;
        if (memcmp(header.data, SERIALIZER_HEADER, header.size) != 0) {
                if (!has_magic || cursor_u32(&header) != 0)
                        return nettrace_damage(error, 0, "it does not start as NetTrace version 3 to 5 does");
                return error_set(error, -EPROTONOSUPPORT,
                                 "is NetTrace version %" PRIu32
                                 ", where 3 to 5 is expected. Upgrade nettraced",
                                 cursor_u32(&header));
        }
        reader->trace.version = has_magic ? FORMAT_VERSION : NETPERF_VERSION;
        reader->has_header = true;
        return 0;
}

static int read_item(NettraceV4Reader *reader, Cursor *input, Error *error) {
        if (!reader->has_header)
                return read_header(reader, input, error);

        uint8_t tag = cursor_u8(input);
        if (input->failed)
                return -EAGAIN;
        if (tag == begin_tag(reader))
                return read_object(reader, input, error);
        if (tag != TAG_NULL)
                return nettrace_damage(error, cursor_offset(input) - 1,
                                       "neither an object nor the end follows");
        if (!reader->has_origin)
                return nettrace_damage(error, cursor_offset(input) - 1,
                                       "the end comes before the Trace object");
        reader->at_end = true;
        return 0;
}

static int row_overruns(const NettraceV4Reader *reader, uint64_t offset, Error *error) {
        return reader->rows_partial ? -ENODATA
                                    : nettrace_damage(error, offset, "an event overruns its block");
}

static int read_inline_stack(NettraceV4Reader *reader, Cursor frames, Error *error, NettraceStack **ret) {
        size_t size;
        void *room;
        int r = nettrace_stack_size(&frames, reader->origin.pointer_bytes, error, &size);
        if (r < 0)
                return r;
        if (!(room = buffer_reserve(&reader->inline_stack, size)))
                return -ENOMEM;

        nettrace_stack_init(room, frames, reader->origin.pointer_bytes);
        *ret = room;
        return 0;
}

/* Returns 0 for a row that describes events and is none itself. */
static int read_netperf_row(NettraceV4Reader *reader, Error *error, NettraceV4Event *ret) {
        NettraceRow *row = &reader->rows.row;
        uint64_t offset = cursor_offset(&reader->rows.rest);
        Cursor fields = cursor_split(&reader->rows.rest, cursor_u32(&reader->rows.rest));

        row->metadata_id = cursor_u32(&fields);
        row->thread = row->capture_thread = cursor_u32(&fields);
        row->timestamp = cursor_u64(&fields);
        cursor_skip(&fields, (size_t) 2 * NETTRACE_GUID_BYTES); /* the activity ids */
        row->payload_size = cursor_u32(&fields);
        Cursor payload = cursor_split(&fields, row->payload_size);
        Cursor frames = cursor_split(&fields, cursor_u32(&fields));
        if (fields.failed)
                return row_overruns(reader, offset, error);
        if (row->metadata_id == 0)
                return read_description(reader, &payload, error);

        NettraceV4Event event = { .row = row,
                                  .metadata = id_map_get(&reader->metadata.by_id, row->metadata_id),
                                  .stack = NULL,
                                  .payload = payload };
        if (!event.metadata)
                return nettrace_damage(error, offset, "an event's type is not defined");
        if (reader->options.with_stacks && frames.size > 0) {
                int r = read_inline_stack(reader, frames, error, &event.stack);
                if (r < 0)
                        return r;
        }
        *ret = event;
        return 1;
}

static int read_row(NettraceV4Reader *reader, Error *error, NettraceV4Event *ret) {
        const NettraceRow *row = &reader->rows.row;
        uint64_t offset = cursor_offset(&reader->rows.rest);
        Cursor payload = nettrace_rows_next(&reader->rows);
        if (payload.failed)
                return row_overruns(reader, offset, error);

        NettraceMetadata *metadata = id_map_get(&reader->metadata.by_id, row->metadata_id);
        if (!metadata)
                return nettrace_damage(error, offset, "an event's type is not defined");
        count_lost(reader, row->capture_thread, row->sequence - 1);
        if (note_sequence(reader, row->capture_thread, row->sequence) < 0)
                return -ENOMEM;

        NettraceStack *stack = row->stack_id != 0 ? id_map_get(&reader->stacks.by_id, row->stack_id) : NULL;
        *ret = (NettraceV4Event){ .row = row, .metadata = metadata, .stack = stack, .payload = payload };
        return 1;
}

static int read_next_item(NettraceV4Reader *reader, Error *error) {
        Cursor input = cursor_make(reader->input.data, reader->input.size, reader->offset);
        cursor_seek(&input, reader->used_bytes);

        int r = read_item(reader, &input, error);
        if (r < 0)
                return r == -EAGAIN && reader->input_ended ? -ENODATA : r;
        reader->used_bytes = input.position;
        return 0;
}

static int read_next(NettraceV4Reader *reader, Error *error, NettraceV4Event *ret) {
        int r = 0;
        while (r == 0) {
                if (cursor_remaining(&reader->rows.rest) > 0)
                        r = is_netperf(reader) ? read_netperf_row(reader, error, ret)
                                               : read_row(reader, error, ret);
                else if (reader->rows_partial)
                        return -ENODATA;
                else if (reader->at_end)
                        return 0;
                else
                        r = read_next_item(reader, error);
        }
        return r;
}

int nettrace_v4_reader_next(NettraceV4Reader *reader, Error *error, NettraceV4Event *ret) {
        int r = reader->failure ?: read_next(reader, error, ret);
        if (r == -EAGAIN)
                drop_used_input(reader);
        else if (r < 0)
                reader->failure = r;
        return r;
}

const NettraceSyncPoint *nettrace_v4_reader_origin(const NettraceV4Reader *reader) {
        return &reader->origin;
}

const NettraceV4Trace *nettrace_v4_reader_trace(const NettraceV4Reader *reader) {
        return &reader->trace;
}

uint64_t nettrace_v4_reader_offset(const NettraceV4Reader *reader) {
        return reader->offset + reader->used_bytes;
}

uint64_t nettrace_v4_reader_sequence_points(const NettraceV4Reader *reader) {
        return reader->sequence_points;
}

uint64_t nettrace_v4_reader_lost(const NettraceV4Reader *reader) {
        return reader->lost_count;
}

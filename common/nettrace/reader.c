#include "common/nettrace/reader.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/nettrace/blocks.h"
#include "common/nettrace/labels.h"
#include "common/nettrace/time-queue.h"

/* Writers forget their definitions far sooner; a compressed stream could otherwise take any memory. */
#define MAX_DEFINITION_BYTES (512 * MIB)
/* Unsorted rows wait for their turn in this much memory; past it, the oldest goes early. */
#define MAX_WAITING_BYTES (64 * MIB)

typedef struct WaitingEvent {
        NettraceEvent event;
        uint8_t payload[];
} WaitingEvent;

typedef struct Block {
        unsigned kind;
        Cursor content;
        bool partial; /* the stream ends inside it */
} Block;

struct NettraceReader {
        NettraceRead *read;
        void *source;
        uint64_t offset;

        NettraceSyncPoint origin;
        int64_t sequence_point_ns;
        uint32_t default_pid;
        Buffer keys; /* key, NUL, value, NUL... */

        NettraceDefinitions metadata, threads, stacks;
        NettraceLabels labels;
        bool skips_stacks;

        NettraceThread *capture_thread; /* of the latest row, or NULL */
        uint64_t capture_index;
        uint64_t lost_count;

        NettraceRows rows;
        bool rows_partial;

        TimeQueue waiting;
        size_t waiting_bytes;
        int64_t release_until_ns;
        WaitingEvent *released;

        /* These take effect once no event waits. */
        bool at_sequence_point, at_end, cut_short, ends_in_sequence_point;
        uint32_t sequence_point_flags;
};

static int read_bytes(NettraceReader *reader, size_t size, Error *error, Cursor *ret) {
        Bytes bytes;
        int r = reader->read(reader->source, size, error, &bytes);
        if (r < 0)
                return r;
        *ret = cursor_make(bytes.data, bytes.size, reader->offset);
        reader->offset += bytes.size;
        return 0;
}

static int read_block(NettraceReader *reader, Error *error, Block *ret) {
        Cursor header;
        int r = read_bytes(reader, sizeof(uint32_t), error, &header);
        if (r < 0)
                return r;

        uint32_t word = cursor_u32(&header), size = word & NETTRACE_BLOCK_MAX_BYTES;
        Block block = { .kind = word >> NETTRACE_BLOCK_KIND_SHIFT };
        if (block.kind == NETTRACE_BLOCK_END && size != 0)
                return nettrace_damage(error, header.origin, "the end mark has a size");
        r = read_bytes(reader, size, error, &block.content);
        if (r < 0)
                return r;
        block.partial = header.failed || block.content.size < size;
        *ret = block;
        return 0;
}

static int read_stream_header(NettraceReader *reader, Error *error) {
        Cursor header;
        int r = read_bytes(reader, NETTRACE_STREAM_HEADER_BYTES, error, &header);
        if (r < 0)
                return r;

        bool has_magic = bytes_equal_text(cursor_bytes(&header, strlen(NETTRACE_MAGIC)), NETTRACE_MAGIC);
        uint32_t reserved = cursor_u32(&header), major_version = cursor_u32(&header);
        cursor_skip(&header, sizeof(uint32_t)); /* a minor version changes nothing */
        if (header.failed)
                return -ENODATA;
        if (!has_magic)
                return nettrace_damage(error, header.origin, "it does not start as NetTrace does");
        if (reserved != 0)
                return nettrace_damage(error, header.origin + strlen(NETTRACE_MAGIC),
                                       "the header is not that of NetTrace version 6");
        if (major_version != NETTRACE_MAJOR_VERSION)
                return error_set(error, -EPROTONOSUPPORT,
                                 "is NetTrace version %" PRIu32
                                 ", and only versions 3 to 6 are read. Upgrade nettraced",
                                 major_version);
        return 0;
}

static int read_trace_block(NettraceReader *reader, Cursor *block, Error *error) {
        int r = nettrace_read_origin(block, error, &reader->origin);
        if (r < 0)
                return r;
        reader->sequence_point_ns = reader->origin.realtime_ns;

        for (uint64_t left = 2 * (uint64_t) cursor_u32(block); left > 0 && !block->failed; left--) {
                text_append_utf8(&reader->keys, nettrace_read_string(block));
                buffer_append_u8(&reader->keys, 0);
        }
        if (reader->keys.failed)
                return -ENOMEM;

        uint64_t pid;
        const char *pid_text = nettrace_reader_key(reader, NETTRACE_KEY_PID);
        if (pid_text && parse_unsigned(pid_text, 0, UINT32_MAX, &pid) == 0)
                reader->default_pid = (uint32_t) pid;
        return nettrace_check(block, "the Trace block's keys overrun it", error);
}

/* Each field has a size, so no type need be known. */
static Bytes read_field_list(Cursor *row) {
        Cursor start = *row;
        uint16_t count = cursor_u16(row);

        for (uint16_t left = count; left > 0 && !row->failed; left--)
                cursor_skip(row, cursor_u16(row));
        return cursor_bytes(&start, count > 0 ? row->position - start.position : 0);
}

static void read_optional_metadata(Cursor *items, NettraceMetadata *metadata) {
        while (cursor_remaining(items) > 0)
                switch (cursor_u8(items)) {
                case NETTRACE_METADATA_OPCODE:
                        metadata->opcode = cursor_u8(items);
                        break;
                case NETTRACE_METADATA_VERSION:
                        metadata->version = cursor_u8(items);
                        break;
                case NETTRACE_METADATA_LEVEL:
                        (void) cursor_u8(items);
                        break;
                case NETTRACE_METADATA_KEYWORDS:
                        (void) cursor_u64(items);
                        break;
                case NETTRACE_METADATA_PROVIDER_GUID:
                        cursor_skip(items, NETTRACE_GUID_BYTES);
                        break;
                case NETTRACE_METADATA_KEY_VALUE:
                        (void) nettrace_read_string(items);
                        (void) nettrace_read_string(items);
                        break;
                case NETTRACE_METADATA_TEMPLATE:
                case NETTRACE_METADATA_DESCRIPTION:
                        (void) nettrace_read_string(items);
                        break;
                default: /* its size is unknown, so the other items are lost */
                        return;
                }
}

static int read_metadata_row(NettraceReader *reader, Cursor *row, Error *error) {
        uint64_t id = cursor_uleb(row);
        Bytes provider = nettrace_read_string(row);
        uint64_t event_id = cursor_uleb(row);
        Bytes name = nettrace_read_string(row), fields = read_field_list(row);
        Cursor items = cursor_split(row, cursor_u16(row));

        void *room;
        size_t size = sizeof(NettraceMetadata) + provider.size + name.size + 2 + fields.size;
        int r = nettrace_check(row, "an event's description is incomplete", error);
        if (r < 0)
                return r;
        r = nettrace_define(&reader->metadata, id, size, row->origin, error, &room);
        if (r < 0)
                return r;

        NettraceMetadata *metadata = room;
        metadata->id = (uint32_t) event_id;
        metadata->provider = memcpy(metadata + 1, provider.data, provider.size);
        metadata->name = memcpy(metadata->provider + provider.size + 1, name.data, name.size);
        metadata->fields =
                (Bytes){ memcpy(metadata->name + name.size + 1, fields.data, fields.size), fields.size };
        read_optional_metadata(&items, metadata);
        return nettrace_check(&items, "an event's description is incomplete", error);
}

static int read_metadata_block(NettraceReader *reader, Cursor *block, Error *error) {
        cursor_skip(block, cursor_u16(block));
        while (cursor_remaining(block) > 0) {
                Cursor row = cursor_split(block, cursor_u16(block));
                int r = read_metadata_row(reader, &row, error);
                if (r < 0)
                        return r;
        }
        return nettrace_check(block, "a Metadata block is incomplete", error);
}

static int read_thread_row(NettraceReader *reader, Cursor *row, Error *error) {
        uint64_t index = cursor_uleb(row), pid = reader->default_pid, tid = UINT32_MAX;
        Bytes name = bytes_of_text("");

        while (cursor_remaining(row) > 0)
                switch (cursor_u8(row)) {
                case NETTRACE_THREAD_NAME:
                        name = nettrace_read_string(row);
                        break;
                case NETTRACE_THREAD_PID:
                        pid = cursor_uleb(row);
                        break;
                case NETTRACE_THREAD_TID:
                        tid = cursor_uleb(row);
                        break;
                case NETTRACE_THREAD_KEY_VALUE:
                        (void) nettrace_read_string(row);
                        (void) nettrace_read_string(row);
                        break;
                default: /* its size is unknown, so the rest of the row is lost */
                        cursor_skip(row, cursor_remaining(row));
                }

        void *room;
        int r = nettrace_check(row, "a thread's description is incomplete", error);
        if (r < 0)
                return r;
        r = nettrace_define(&reader->threads, index, sizeof(NettraceThread) + name.size + 1, row->origin,
                            error, &room);
        if (r < 0)
                return r;

        NettraceThread *thread = room;
        thread->pid = (uint32_t) pid;
        thread->tid = (uint32_t) tid;
        memcpy(thread->name, name.data, name.size);
        return 0;
}

static int read_thread_block(NettraceReader *reader, Cursor *block, Error *error) {
        int r = 0;
        while (r == 0 && cursor_remaining(block) > 0) {
                Cursor row = cursor_split(block, cursor_u16(block));
                r = read_thread_row(reader, &row, error);
        }
        return r;
}

/* A thread, and the number of the last event that it wrote or dropped. */
static void read_last_sequence(NettraceReader *reader, Cursor *block) {
        NettraceThread *thread = id_map_get(&reader->threads.by_id, cursor_uleb(block));
        uint32_t sequence = (uint32_t) cursor_uleb(block);
        if (!thread || block->failed)
                return;

        uint32_t gap = nettrace_sequence_gap(thread->sequence, sequence);
        reader->lost_count += gap;
        thread->sequence += gap;
}

/* The threads stay defined, since events of theirs may still wait. */
static int read_removed_threads(NettraceReader *reader, Cursor *block, Error *error) {
        while (cursor_remaining(block) > 0)
                read_last_sequence(reader, block);
        return nettrace_check(block, "a RemoveThread block is incomplete", error);
}

static int read_sequence_point(NettraceReader *reader, Cursor *block, Error *error) {
        int64_t realtime_ns;
        if (nettrace_to_realtime(&reader->origin, cursor_u64(block), &realtime_ns))
                reader->sequence_point_ns = MAX(reader->sequence_point_ns, realtime_ns);
        reader->sequence_point_flags = cursor_u32(block);
        for (uint32_t left = cursor_u32(block); left > 0 && !block->failed; left--)
                read_last_sequence(reader, block);
        reader->at_sequence_point = true;
        return nettrace_check(block, "a sequence point is incomplete", error);
}

static void pass_sequence_point(NettraceReader *reader) {
        nettrace_definitions_clear(&reader->stacks);
        nettrace_labels_clear(&reader->labels);
        if (reader->sequence_point_flags & NETTRACE_SEQUENCE_POINT_THREADS)
                nettrace_definitions_clear(&reader->threads);
        if (reader->sequence_point_flags & NETTRACE_SEQUENCE_POINT_METADATA)
                nettrace_definitions_clear(&reader->metadata);
        reader->capture_thread = NULL;
        reader->at_sequence_point = false;
}

static int begin_event_block(NettraceReader *reader, const Block *block, Error *error) {
        nettrace_rows_begin(&reader->rows, block->content, NETTRACE_MAJOR_VERSION);
        reader->rows_partial = block->partial;
        return block->partial ? 0
                              : nettrace_check(&reader->rows.rest, "an Event block's header has a wrong size",
                                               error);
}

static int read_next_block(NettraceReader *reader, Error *error) {
        Block block;
        int r = read_block(reader, error, &block);
        if (r < 0)
                return r;

        /* Of a partial block, only events are of any use. */
        reader->at_end = block.partial || block.kind == NETTRACE_BLOCK_END;
        reader->cut_short = block.partial;
        if (block.kind != NETTRACE_BLOCK_END || block.partial)
                reader->ends_in_sequence_point = block.kind == NETTRACE_BLOCK_SEQUENCE_POINT;
        if (block.content.size == 0 && block.kind != NETTRACE_BLOCK_SEQUENCE_POINT)
                return 0;
        if (block.kind == NETTRACE_BLOCK_EVENT)
                return begin_event_block(reader, &block, error);
        if (block.partial)
                return 0;

        switch (block.kind) {
        case NETTRACE_BLOCK_METADATA:
                return read_metadata_block(reader, &block.content, error);
        case NETTRACE_BLOCK_THREAD:
                return read_thread_block(reader, &block.content, error);
        case NETTRACE_BLOCK_STACK:
                if (reader->skips_stacks)
                        return 0;
                return nettrace_read_stacks(&block.content, reader->origin.pointer_bytes, &reader->stacks,
                                            error);
        case NETTRACE_BLOCK_LABEL_LIST:
                return nettrace_labels_read_block(&reader->labels, &block.content, error);
        case NETTRACE_BLOCK_REMOVE_THREAD:
                return read_removed_threads(reader, &block.content, error);
        case NETTRACE_BLOCK_SEQUENCE_POINT:
                return read_sequence_point(reader, &block.content, error);
        default:
                return 0;
        }
}

static int wait_for_turn(NettraceReader *reader, const NettraceEvent *event) {
        size_t size = sizeof(WaitingEvent) + event->payload.size;
        _cleanup_free_ WaitingEvent *copy = malloc(size);
        if (!copy || time_queue_push(&reader->waiting, event->realtime_ns, copy) < 0)
                return -ENOMEM;

        copy->event = *event;
        copy->event.payload.data = memcpy(copy->payload, event->payload.data, event->payload.size);
        TAKE_PTR(copy);
        reader->waiting_bytes += size;
        if (reader->rows.row.sorted)
                reader->release_until_ns = event->realtime_ns;
        return 0;
}

static void follow_sequence(NettraceReader *reader, const NettraceRow *row) {
        if (!reader->capture_thread || reader->capture_index != row->capture_thread) {
                reader->capture_index = row->capture_thread;
                reader->capture_thread = id_map_get(&reader->threads.by_id, row->capture_thread);
                if (!reader->capture_thread)
                        return;
        }
        reader->lost_count += nettrace_sequence_gap(reader->capture_thread->sequence, row->sequence - 1);
        reader->capture_thread->sequence = row->sequence;
}

/* Returns 1 if the row's event is the next in time, else 0. */
static int read_row(NettraceReader *reader, Error *error, NettraceEvent *event) {
        Cursor *rows = &reader->rows.rest;
        const NettraceRow *row = &reader->rows.row;
        uint64_t offset = cursor_offset(rows);

        event->payload = nettrace_rows_next(&reader->rows);
        if (event->payload.failed) {
                return reader->rows_partial ? 0
                                            : nettrace_damage(error, offset, "an event overruns its block");
        }

        event->cpu = row->cpu;
        event->metadata = id_map_get(&reader->metadata.by_id, row->metadata_id);
        event->thread = id_map_get(&reader->threads.by_id, row->thread);
        event->stack = row->stack_id != 0 ? id_map_get(&reader->stacks.by_id, row->stack_id) : NULL;
        if (!event->metadata || !event->thread)
                return nettrace_damage(error, offset, "an event's type or thread is not defined");
        if (!nettrace_to_realtime(&reader->origin, row->timestamp, &event->realtime_ns))
                return nettrace_damage(error, offset, "an event's time is not between 1970 and 2255");

        event->version = event->metadata->version;
        event->opcode = event->metadata->opcode;
        if (row->label_list != 0)
                nettrace_labels_apply(&reader->labels, row->label_list, event);
        follow_sequence(reader, row);

        return row->sorted && reader->waiting.heap.count == 0 ? 1 : wait_for_turn(reader, event);
}

static bool release_waiting(NettraceReader *reader, NettraceEvent *ret) {
        bool at_barrier =
                reader->at_sequence_point || (reader->at_end && cursor_remaining(&reader->rows.rest) == 0);
        bool at_once = at_barrier || reader->waiting_bytes > MAX_WAITING_BYTES;
        if (!time_queue_is_due(&reader->waiting, at_once ? INT64_MAX : reader->release_until_ns))
                return false;

        free(reader->released);
        reader->released = time_queue_pop(&reader->waiting).item;
        reader->waiting_bytes -= sizeof(WaitingEvent) + reader->released->event.payload.size;
        *ret = reader->released->event;
        return true;
}

int nettrace_reader_next(NettraceReader *reader, Error *error, NettraceEvent *ret) {
        int r = 0;
        while (r == 0) {
                if (reader->waiting.heap.count > 0 && release_waiting(reader, ret))
                        return 1;

                if (cursor_remaining(&reader->rows.rest) > 0)
                        r = read_row(reader, error, ret);
                else if (reader->at_sequence_point)
                        pass_sequence_point(reader);
                else if (reader->at_end)
                        return reader->cut_short ? -ENODATA : 0;
                else
                        r = read_next_block(reader, error);
        }
        return r;
}

void nettrace_reader_skip_stacks(NettraceReader *reader) {
        reader->skips_stacks = true;
}

const char *nettrace_reader_key(const NettraceReader *reader, const char *key) {
        Cursor keys = cursor_make(reader->keys.data, reader->keys.size, 0);
        while (cursor_remaining(&keys) > 0) {
                const char *name = cursor_string(&keys), *value = cursor_string(&keys);
                if (streq(name, key))
                        return value;
        }
        return NULL;
}

int64_t nettrace_reader_start_ns(const NettraceReader *reader) {
        return reader->origin.realtime_ns;
}

int64_t nettrace_reader_sequence_point_ns(const NettraceReader *reader) {
        return reader->sequence_point_ns;
}

bool nettrace_reader_ends_in_sequence_point(const NettraceReader *reader) {
        return reader->ends_in_sequence_point;
}

uint64_t nettrace_reader_duration_ns(const NettraceReader *reader, uint64_t ticks) {
        if (reader->origin.ticks_per_second == NS_PER_SEC)
                return ticks;
        __uint128_t ns =
                (__uint128_t) ticks * (__uint128_t) NS_PER_SEC / (uint64_t) reader->origin.ticks_per_second;
        return ns > UINT64_MAX ? UINT64_MAX : (uint64_t) ns;
}

uint32_t nettrace_reader_pointer_bytes(const NettraceReader *reader) {
        return reader->origin.pointer_bytes;
}

uint64_t nettrace_reader_lost(const NettraceReader *reader) {
        return reader->lost_count;
}

int nettrace_reader_new(NettraceRead *read, void *source, uint64_t origin, Error *error,
                        NettraceReader **ret) {
        _cleanup_(nettrace_reader_freep) NettraceReader *reader = calloc(1, sizeof *reader);
        if (!reader)
                return -ENOMEM;
        reader->read = read;
        reader->source = source;
        reader->offset = origin;
        reader->metadata = reader->threads = reader->stacks =
                (NettraceDefinitions){ .max_bytes = MAX_DEFINITION_BYTES };

        Block block;
        int r = read_stream_header(reader, error);
        if (r < 0)
                return r;
        r = read_block(reader, error, &block);
        if (r < 0)
                return r;
        if (block.partial)
                return -ENODATA;
        if (block.kind != NETTRACE_BLOCK_TRACE)
                return nettrace_damage(error, origin + NETTRACE_STREAM_HEADER_BYTES,
                                       "the first block is not the Trace block");
        r = read_trace_block(reader, &block.content, error);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(reader);
        return 0;
}

void nettrace_reader_free(NettraceReader *reader) {
        if (!reader)
                return;

        ARRAY_FOREACH(entry, &reader->waiting.heap)
                free(entry->item);
        time_queue_deinit(&reader->waiting);
        free(reader->released);
        nettrace_definitions_clear(&reader->metadata);
        nettrace_definitions_clear(&reader->threads);
        nettrace_definitions_clear(&reader->stacks);
        nettrace_labels_clear(&reader->labels);
        buffer_deinit(&reader->keys);
        free(reader);
}

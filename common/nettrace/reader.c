#include "common/nettrace/reader.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "common/base/text.h"
#include "common/nettrace/time-queue.h"

/* The year 2255. It leaves room to add spans without overflow. */
#define MAX_REALTIME_NS INT64_C(9000000000000000000)
/* Writers forget their definitions far sooner; a compressed stream could otherwise take any memory. */
#define MAX_DEFINITION_BYTES (512 * MIB)
/* What a definition costs beside its own bytes, in the allocator and in its table. */
#define DEFINITION_OVERHEAD_BYTES 64
/* Unsorted rows wait for their turn in this much memory; past it, the oldest goes early. */
#define MAX_WAITING_BYTES (64 * MIB)

typedef struct Definitions {
        IdMap by_id; /* owns its values */
        size_t size_bytes;
} Definitions;

/* The fields that a compressed row inherits from the one before it. */
typedef struct Row {
        uint64_t metadata_id, thread_index, stack_id, timestamp, payload_size;
        uint32_t cpu;
        bool sorted;
} Row;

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

        int64_t sync_realtime_ns, sync_ticks, ticks_per_second, sequence_point_ns;
        uint32_t pointer_bytes, default_pid;
        Buffer keys; /* key, NUL, value, NUL... */

        Definitions metadata, threads, stacks;

        Block events; /* the rows that are still to be read */
        bool compressed;
        Row row;

        TimeQueue waiting;
        size_t waiting_bytes;
        int64_t release_until_ns;
        WaitingEvent *released;

        /* These take effect once no event waits. */
        bool at_sequence_point, at_end, cut_short;
        uint32_t sequence_point_flags;
};

int nettrace_damage(Error *error, uint64_t offset, const char *what) {
        error_format(error, "is damaged at byte %" PRIu64 ": %s", offset, what);
        return -EBADMSG;
}

static int check(const Cursor *cursor, const char *what, Error *error) {
        return cursor->failed ? nettrace_damage(error, cursor_offset(cursor), what) : 0;
}

static Bytes read_string(Cursor *cursor) {
        return cursor_bytes(cursor, cursor_uleb(cursor));
}

static void definitions_clear(Definitions *definitions) {
        ID_MAP_FOREACH(entry, &definitions->by_id)
                free(entry->pointer);
        id_map_deinit(&definitions->by_id);
        definitions->size_bytes = 0;
}

/* Gives zeroed room for the definition that starts at `offset`. */
static int define(Definitions *definitions, uint64_t id, size_t size, uint64_t offset, Error *error,
                  void **ret) {
        if (id_map_get(&definitions->by_id, id))
                return nettrace_damage(error, offset, "an id is defined twice");
        definitions->size_bytes += size + DEFINITION_OVERHEAD_BYTES;
        if (definitions->size_bytes > MAX_DEFINITION_BYTES)
                return nettrace_damage(error, offset, "over 512 MiB of definitions have no sequence point");

        _cleanup_free_ void *definition = calloc(1, size);
        if (!definition || id_map_put(&definitions->by_id, id, definition) < 0)
                return -ENOMEM;
        *ret = TAKE_PTR(definition);
        return 0;
}

static bool to_realtime(const NettraceReader *reader, uint64_t ticks, int64_t *ret_ns) {
        __int128_t ns = (__int128_t) (int64_t) ticks - reader->sync_ticks;
        if (reader->ticks_per_second != NS_PER_SEC)
                ns = ns * (__int128_t) NS_PER_SEC / reader->ticks_per_second;
        ns += reader->sync_realtime_ns;
        if (ns < 0 || ns > MAX_REALTIME_NS)
                return false;
        *ret_ns = (int64_t) ns;
        return true;
}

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
                return error_set(error, -EPROTONOSUPPORT,
                                 "is NetTrace version 4 or 5, and only version 6 is read. Convert it with "
                                 "dotnet-trace");
        if (major_version != NETTRACE_MAJOR_VERSION)
                return error_set(error, -EPROTONOSUPPORT,
                                 "is NetTrace version %" PRIu32
                                 ", and only version 6 is read. Upgrade nettraced",
                                 major_version);
        return 0;
}

static bool read_system_time(Cursor *cursor, int64_t *ret_realtime_ns) {
        struct tm civil = { 0 };
        civil.tm_year = cursor_u16(cursor) - 1900;
        civil.tm_mon = cursor_u16(cursor) - 1;
        cursor_skip(cursor, sizeof(uint16_t)); /* the weekday */
        civil.tm_mday = cursor_u16(cursor);
        civil.tm_hour = cursor_u16(cursor);
        civil.tm_min = cursor_u16(cursor);
        civil.tm_sec = cursor_u16(cursor);
        uint16_t milliseconds = cursor_u16(cursor);

        /* timegm() moves a field that is out of range into the next one. */
        struct tm normal = civil;
        time_t seconds = timegm(&normal);
        if (normal.tm_mon != civil.tm_mon || normal.tm_hour != civil.tm_hour ||
            normal.tm_sec != civil.tm_sec || normal.tm_min != civil.tm_min || milliseconds > 999 ||
            seconds < 0 || seconds >= MAX_REALTIME_NS / NS_PER_SEC)
                return false;
        *ret_realtime_ns = seconds * NS_PER_SEC + milliseconds * NS_PER_MS;
        return true;
}

static int read_trace_block(NettraceReader *reader, Cursor *block, Error *error) {
        if (!read_system_time(block, &reader->sync_realtime_ns))
                return nettrace_damage(error, block->origin,
                                       "the start time is not a date from 1970 to 2255");
        reader->sequence_point_ns = reader->sync_realtime_ns;
        reader->sync_ticks = (int64_t) cursor_u64(block);
        reader->ticks_per_second = (int64_t) cursor_u64(block);
        reader->pointer_bytes = cursor_u32(block);
        if (reader->ticks_per_second <= 0 || (reader->pointer_bytes != 4 && reader->pointer_bytes != 8))
                return nettrace_damage(error, block->origin,
                                       "the clock rate or the pointer size is impossible");

        for (uint64_t left = 2 * (uint64_t) cursor_u32(block); left > 0 && !block->failed; left--) {
                text_append_utf8(&reader->keys, read_string(block));
                buffer_append_u8(&reader->keys, 0);
        }
        if (reader->keys.failed)
                return -ENOMEM;

        uint64_t pid;
        const char *pid_text = nettrace_reader_key(reader, NETTRACE_KEY_PID);
        if (pid_text && parse_unsigned(pid_text, 0, UINT32_MAX, &pid) == 0)
                reader->default_pid = (uint32_t) pid;
        return check(block, "the Trace block's keys overrun it", error);
}

static int read_metadata_block(NettraceReader *reader, Cursor *block, Error *error) {
        cursor_skip(block, cursor_u16(block));
        while (cursor_remaining(block) > 0) {
                Cursor row = cursor_split(block, cursor_u16(block));
                uint64_t id = cursor_uleb(&row);
                Bytes provider = read_string(&row);
                uint64_t event_id = cursor_uleb(&row);
                Bytes name = read_string(&row);
                NettraceMetadata *metadata;
                void *room;

                int r = check(&row, "an event's description is incomplete", error);
                if (r < 0 ||
                    (r = define(&reader->metadata, id, sizeof *metadata + provider.size + name.size + 2,
                                row.origin, error, &room)) < 0)
                        return r;
                metadata = room;
                metadata->id = (uint32_t) event_id;
                metadata->provider = memcpy(metadata + 1, provider.data, provider.size);
                metadata->name = memcpy(metadata->provider + provider.size + 1, name.data, name.size);
        }
        return check(block, "a Metadata block is incomplete", error);
}

static int read_thread_row(NettraceReader *reader, Cursor *row, Error *error) {
        uint64_t index = cursor_uleb(row), pid = reader->default_pid, tid = UINT32_MAX;
        Bytes name = bytes_of_text("");

        while (cursor_remaining(row) > 0)
                switch (cursor_u8(row)) {
                case NETTRACE_THREAD_NAME:
                        name = read_string(row);
                        break;
                case NETTRACE_THREAD_PID:
                        pid = cursor_uleb(row);
                        break;
                case NETTRACE_THREAD_TID:
                        tid = cursor_uleb(row);
                        break;
                case NETTRACE_THREAD_KEY_VALUE:
                        (void) read_string(row);
                        (void) read_string(row);
                        break;
                default: /* its size is unknown, so the rest of the row is lost */
                        cursor_skip(row, cursor_remaining(row));
                }

        void *room;
        int r = check(row, "a thread's description is incomplete", error);
        if (r < 0 || (r = define(&reader->threads, index, sizeof(NettraceThread) + name.size + 1, row->origin,
                                 error, &room)) < 0)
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

static int read_stack_block(NettraceReader *reader, Cursor *block, Error *error) {
        uint64_t id = cursor_u32(block);

        for (uint32_t left = cursor_u32(block); left > 0; left--, id++) {
                Cursor frames = cursor_split(block, cursor_u32(block));
                if (frames.failed)
                        break;
                if (frames.size % reader->pointer_bytes != 0)
                        return nettrace_damage(error, frames.origin, "a stack ends inside an address");

                void *room;
                size_t count = frames.size / reader->pointer_bytes;
                int r = define(&reader->stacks, id, sizeof(NettraceStack) + count * sizeof(uint64_t),
                               frames.origin, error, &room);
                if (r < 0)
                        return r;

                NettraceStack *stack = room;
                stack->frame_count = count;
                for (size_t i = 0; i < count; i++)
                        stack->frames[i] =
                                reader->pointer_bytes == 8 ? cursor_u64(&frames) : cursor_u32(&frames);
        }
        return check(block, "a stack overruns its block", error);
}

static int read_sequence_point(NettraceReader *reader, Cursor *block, Error *error) {
        int64_t realtime_ns;
        if (to_realtime(reader, cursor_u64(block), &realtime_ns))
                reader->sequence_point_ns = MAX(reader->sequence_point_ns, realtime_ns);
        reader->sequence_point_flags = cursor_u32(block);
        reader->at_sequence_point = true;
        return check(block, "a sequence point is incomplete", error);
}

static void pass_sequence_point(NettraceReader *reader) {
        definitions_clear(&reader->stacks);
        if (reader->sequence_point_flags & NETTRACE_SEQUENCE_POINT_THREADS)
                definitions_clear(&reader->threads);
        if (reader->sequence_point_flags & NETTRACE_SEQUENCE_POINT_METADATA)
                definitions_clear(&reader->metadata);
        reader->at_sequence_point = false;
}

static int begin_event_block(NettraceReader *reader, const Block *block, Error *error) {
        Cursor *rows = &reader->events.content;
        reader->events = *block;
        reader->row = (Row){ 0 };

        uint16_t header_size = cursor_u16(rows);
        reader->compressed = cursor_u16(rows) & NETTRACE_EVENT_BLOCK_COMPRESSED;
        if (header_size < NETTRACE_EVENT_BLOCK_HEADER_BYTES)
                cursor_fail(rows);
        cursor_seek(rows, header_size);
        return block->partial ? 0 : check(rows, "an Event block's header has a wrong size", error);
}

static int read_next_block(NettraceReader *reader, Error *error) {
        Block block;
        int r = read_block(reader, error, &block);
        if (r < 0)
                return r;

        /* Of a partial block, only events are of any use. */
        reader->at_end = block.partial || block.kind == NETTRACE_BLOCK_END;
        reader->cut_short = block.partial;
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
                return read_stack_block(reader, &block.content, error);
        case NETTRACE_BLOCK_SEQUENCE_POINT:
                return read_sequence_point(reader, &block.content, error);
        default:
                return 0;
        }
}

/* Returns the payload. */
static Cursor read_compressed_row(Cursor *rows, Row *row) {
        uint8_t flags = cursor_u8(rows);
        if (flags & NETTRACE_ROW_METADATA_ID)
                row->metadata_id = cursor_uleb(rows);
        if (flags & NETTRACE_ROW_CAPTURE) {
                (void) cursor_uleb(rows); /* sequence number */
                (void) cursor_uleb(rows); /* capture thread */
                row->cpu = (uint32_t) cursor_uleb(rows);
        }
        if (flags & NETTRACE_ROW_THREAD)
                row->thread_index = cursor_uleb(rows);
        if (flags & NETTRACE_ROW_STACK_ID)
                row->stack_id = cursor_uleb(rows);
        row->timestamp += cursor_uleb(rows);
        if (flags & NETTRACE_ROW_LABEL_LIST)
                (void) cursor_uleb(rows);
        if (flags & NETTRACE_ROW_PAYLOAD_SIZE)
                row->payload_size = cursor_uleb(rows);
        row->sorted = flags & NETTRACE_ROW_SORTED;
        return cursor_split(rows, row->payload_size);
}

static Cursor read_plain_row(Cursor *rows, Row *row) {
        Cursor fields = cursor_split(rows, cursor_u32(rows));
        uint32_t id_and_flag = cursor_u32(&fields);
        row->metadata_id = id_and_flag & ~NETTRACE_ROW_UNSORTED_BIT;
        row->sorted = !(id_and_flag & NETTRACE_ROW_UNSORTED_BIT);
        (void) cursor_u32(&fields); /* sequence number */
        row->thread_index = cursor_u64(&fields);
        (void) cursor_u64(&fields); /* capture thread */
        row->cpu = cursor_u32(&fields);
        row->stack_id = cursor_u32(&fields);
        row->timestamp = cursor_u64(&fields);
        (void) cursor_u32(&fields); /* label list */
        return cursor_split(&fields, cursor_u32(&fields));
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
        if (reader->row.sorted)
                reader->release_until_ns = event->realtime_ns;
        return 0;
}

/* Returns 1 if the row's event is the next in time, else 0. */
static int read_row(NettraceReader *reader, Error *error, NettraceEvent *event) {
        Cursor *rows = &reader->events.content;
        Row *row = &reader->row;
        uint64_t offset = cursor_offset(rows);

        event->payload = reader->compressed ? read_compressed_row(rows, row) : read_plain_row(rows, row);
        if (event->payload.failed) {
                cursor_fail(rows);
                return reader->events.partial ? 0
                                              : nettrace_damage(error, offset, "an event overruns its block");
        }

        event->cpu = row->cpu;
        event->metadata = id_map_get(&reader->metadata.by_id, row->metadata_id);
        event->thread = id_map_get(&reader->threads.by_id, row->thread_index);
        event->stack = row->stack_id != 0 ? id_map_get(&reader->stacks.by_id, row->stack_id) : NULL;
        if (!event->metadata || !event->thread)
                return nettrace_damage(error, offset, "an event's type or thread is not defined");
        if (!to_realtime(reader, row->timestamp, &event->realtime_ns))
                return nettrace_damage(error, offset, "an event's time is not between 1970 and 2255");

        return row->sorted && reader->waiting.heap.count == 0 ? 1 : wait_for_turn(reader, event);
}

static bool release_waiting(NettraceReader *reader, NettraceEvent *ret) {
        bool at_barrier = reader->at_sequence_point ||
                          (reader->at_end && cursor_remaining(&reader->events.content) == 0);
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

                if (cursor_remaining(&reader->events.content) > 0)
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
        return reader->sync_realtime_ns;
}

int64_t nettrace_reader_sequence_point_ns(const NettraceReader *reader) {
        return reader->sequence_point_ns;
}

int nettrace_reader_new(NettraceRead *read, void *source, uint64_t origin, Error *error,
                        NettraceReader **ret) {
        _cleanup_(nettrace_reader_freep) NettraceReader *reader = calloc(1, sizeof *reader);
        if (!reader)
                return -ENOMEM;
        reader->read = read;
        reader->source = source;
        reader->offset = origin;

        Block block;
        int r = read_stream_header(reader, error);
        if (r < 0 || (r = read_block(reader, error, &block)) < 0)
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
        definitions_clear(&reader->metadata);
        definitions_clear(&reader->threads);
        definitions_clear(&reader->stacks);
        buffer_deinit(&reader->keys);
        free(reader);
}

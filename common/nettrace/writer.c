#include "common/nettrace/writer.h"

#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "common/base/interner.h"
#include "common/base/text.h"

/* Far below the format's 16 MiB, so that readers need little memory. */
#define BLOCK_TARGET_BYTES MIB
/* Stacks and threads are forgotten at a sequence point once they fill this, which bounds both ends' memory.
 */
#define MAX_DEFINITION_BYTES (8 * MIB)
#define MAX_THREAD_NAME_BYTES 256
#define CAPTURE_THREAD_INDEX 0

/* The fields that a row inherits from the one before it. All are zero at the start of a block. */
typedef struct RowState {
        uint32_t metadata_id;
        uint32_t cpu;
        uint32_t thread_index;
        uint32_t stack_id;
        uint32_t payload_size;
        int64_t timestamp_ns;
} RowState;

struct NettraceWriter {
        Buffer blocks; /* whole, and not flushed yet */
        Buffer metadata_rows, thread_rows, stack_rows, event_rows;
        Buffer scratch, payload;

        IdMap metadata_ids;
        Interner threads, stacks;
        uint32_t stacks_written;

        RowState previous;
        uint32_t sequence_number;
        int64_t block_start_ns, latest_ns;
};

static void append_string(Buffer *out, Bytes text) {
        buffer_append_uleb(out, text.size);
        buffer_append(out, text.data, text.size);
}

/* Opens a run of bytes that is led by its u16 size; end_sized() fills that in. */
static size_t begin_sized(Buffer *out) {
        buffer_append_u16(out, 0);
        return out->size;
}

static void end_sized(Buffer *out, size_t start) {
        uint16_t size = (uint16_t) (out->size - start);
        if (!out->failed)
                memcpy(out->data + start - sizeof size, &size, sizeof size);
}

/* Moves `scratch`, then `rows`, into one block. */
static void emit_block(NettraceWriter *writer, NettraceBlockKind kind, Buffer *rows) {
        size_t size = writer->scratch.size + (rows ? rows->size : 0);

        buffer_append_u32(&writer->blocks, (uint32_t) size | (uint32_t) kind << NETTRACE_BLOCK_KIND_SHIFT);
        buffer_append(&writer->blocks, writer->scratch.data, writer->scratch.size);
        writer->blocks.failed |= writer->scratch.failed;
        buffer_clear(&writer->scratch);
        if (rows) {
                buffer_append(&writer->blocks, rows->data, rows->size);
                writer->blocks.failed |= rows->failed;
                buffer_clear(rows);
        }
}

static void emit_trace_block(NettraceWriter *writer, const NettraceHeader *header) {
        time_t seconds = header->sync_realtime_ns / NS_PER_SEC;
        struct tm civil = { 0 };
        gmtime_r(&seconds, &civil);

        int milliseconds = (int) (header->sync_realtime_ns % NS_PER_SEC / NS_PER_MS);
        const int system_time[] = { civil.tm_year + 1900, civil.tm_mon + 1, civil.tm_wday, civil.tm_mday,
                                    civil.tm_hour,        civil.tm_min,     civil.tm_sec,  milliseconds };
        FOREACH_ARRAY(part, system_time, ELEMENTSOF(system_time))
                buffer_append_u16(&writer->scratch, (uint16_t) *part);
        buffer_append_u64(&writer->scratch, (uint64_t) header->sync_timestamp_ns);
        buffer_append_u64(&writer->scratch, NS_PER_SEC);
        buffer_append_u32(&writer->scratch, sizeof(uint64_t));
        buffer_append_u32(&writer->scratch, (uint32_t) header->key_count);
        FOREACH_ARRAY(pair, header->keys, header->key_count) {
                append_string(&writer->scratch, bytes_of_text(pair->key));
                append_string(&writer->scratch, bytes_of_text(pair->value));
        }
        emit_block(writer, NETTRACE_BLOCK_TRACE, NULL);
}

/* Definitions go first, since the events refer to them. */
static void emit_pending_rows(NettraceWriter *writer) {
        if (writer->metadata_rows.size > 0) {
                buffer_append_u16(&writer->scratch, 0);
                emit_block(writer, NETTRACE_BLOCK_METADATA, &writer->metadata_rows);
        }
        if (writer->thread_rows.size > 0)
                emit_block(writer, NETTRACE_BLOCK_THREAD, &writer->thread_rows);
        if (writer->stack_rows.size > 0) {
                uint32_t stack_count = (uint32_t) interner_count(&writer->stacks);
                buffer_append_u32(&writer->scratch, writer->stacks_written + 1);
                buffer_append_u32(&writer->scratch, stack_count - writer->stacks_written);
                writer->stacks_written = stack_count;
                emit_block(writer, NETTRACE_BLOCK_STACK, &writer->stack_rows);
        }
        if (writer->event_rows.size > 0) {
                buffer_append_u16(&writer->scratch, NETTRACE_EVENT_BLOCK_HEADER_BYTES);
                buffer_append_u16(&writer->scratch, NETTRACE_EVENT_BLOCK_COMPRESSED);
                buffer_append_u64(&writer->scratch, (uint64_t) writer->block_start_ns);
                buffer_append_u64(&writer->scratch, (uint64_t) writer->latest_ns);
                emit_block(writer, NETTRACE_BLOCK_EVENT, &writer->event_rows);
                writer->previous = (RowState){ 0 };
        }
}

static void emit_sequence_point(NettraceWriter *writer, int64_t timestamp_ns) {
        emit_pending_rows(writer);

        buffer_append_u64(&writer->scratch, (uint64_t) timestamp_ns);
        buffer_append_u32(&writer->scratch, NETTRACE_SEQUENCE_POINT_THREADS);
        buffer_append_u32(&writer->scratch, writer->sequence_number > 0);
        if (writer->sequence_number > 0) {
                buffer_append_uleb(&writer->scratch, CAPTURE_THREAD_INDEX);
                buffer_append_uleb(&writer->scratch, writer->sequence_number);
        }
        emit_block(writer, NETTRACE_BLOCK_SEQUENCE_POINT, NULL);

        interner_clear(&writer->threads);
        interner_clear(&writer->stacks);
        writer->stacks_written = writer->sequence_number = 0;
}

static void append_fields(Buffer *rows, const NettraceEventType *type) {
        if (type->encoded_fields.size > 0) {
                buffer_append(rows, type->encoded_fields.data, type->encoded_fields.size);
                return;
        }

        buffer_append_u16(rows, (uint16_t) type->field_count);
        FOREACH_ARRAY(field, type->fields, type->field_count) {
                size_t start = begin_sized(rows);
                append_string(rows, bytes_of_text(field->name));
                buffer_append_u8(rows, field->type);
                if (field->type == NETTRACE_TYPE_ARRAY)
                        buffer_append_u8(rows, field->element_type);
                end_sized(rows, start);
        }
}

static int declare_type(NettraceWriter *writer, const NettraceEventType *type, uint32_t *ret_id) {
        *ret_id = (uint32_t) id_map_get_number(&writer->metadata_ids, (uintptr_t) type);
        if (*ret_id != 0)
                return 0;

        Buffer *rows = &writer->metadata_rows;
        *ret_id = (uint32_t) writer->metadata_ids.count + 1;
        size_t row = begin_sized(rows);
        buffer_append_uleb(rows, *ret_id);
        append_string(rows, bytes_of_text(type->provider));
        buffer_append_uleb(rows, type->id);
        append_string(rows, bytes_of_text(type->name));
        append_fields(rows, type);
        buffer_append_u16(rows, (uint16_t) type->encoded_items.size);
        buffer_append(rows, type->encoded_items.data, type->encoded_items.size);
        end_sized(rows, row);
        return rows->failed ? -ENOMEM : id_map_put_number(&writer->metadata_ids, (uintptr_t) type, *ret_id);
}

static int declare_thread(NettraceWriter *writer, const NettraceOrigin *origin, uint32_t *ret_index) {
        struct {
                uint32_t pid, tid;
                char name[MAX_THREAD_NAME_BYTES];
        } key;
        size_t name_size = origin->thread_name ? strnlen(origin->thread_name, sizeof key.name) : 0;
        key.pid = origin->pid;
        key.tid = origin->tid;
        if (name_size > 0)
                memcpy(key.name, origin->thread_name, name_size);

        int r = interner_put(&writer->threads, &key, sizeof key - sizeof key.name + name_size, ret_index);
        if (r <= 0)
                return r;

        Buffer *rows = &writer->thread_rows;
        size_t row = begin_sized(rows);
        buffer_append_uleb(rows, *ret_index);
        if (name_size > 0) {
                _cleanup_(buffer_deinit) Buffer name = { 0 };
                text_append_utf8(&name, (Bytes){ (const uint8_t *) key.name, name_size });
                rows->failed |= name.failed;
                buffer_append_u8(rows, NETTRACE_THREAD_NAME);
                append_string(rows, (Bytes){ name.data, name.size });
        }
        buffer_append_u8(rows, NETTRACE_THREAD_PID);
        buffer_append_uleb(rows, origin->pid);
        buffer_append_u8(rows, NETTRACE_THREAD_TID);
        buffer_append_uleb(rows, origin->tid);
        end_sized(rows, row);
        return buffer_status(rows);
}

static int declare_stack(NettraceWriter *writer, const NettraceOrigin *origin, uint32_t *ret_id) {
        *ret_id = 0;
        if (origin->frame_count == 0)
                return 0;

        uint32_t index;
        size_t size = MIN(origin->frame_count, (size_t) NETTRACE_MAX_FRAMES) * sizeof *origin->frames;
        int r = interner_put(&writer->stacks, origin->frames, size, &index);
        if (r < 0)
                return r;
        if (r > 0) {
                buffer_append_u32(&writer->stack_rows, (uint32_t) size);
                buffer_append(&writer->stack_rows, origin->frames, size);
        }
        *ret_id = index + 1;
        return buffer_status(&writer->stack_rows);
}

static void append_row(NettraceWriter *writer, const RowState *row, Bytes payload) {
        const RowState *previous = &writer->previous;
        Buffer *rows = &writer->event_rows;
        bool first = rows->size == 0;

        uint8_t flags = NETTRACE_ROW_SORTED;
        flags |= row->metadata_id != previous->metadata_id ? NETTRACE_ROW_METADATA_ID : 0;
        flags |= first || row->cpu != previous->cpu ? NETTRACE_ROW_CAPTURE : 0;
        flags |= row->thread_index != previous->thread_index ? NETTRACE_ROW_THREAD : 0;
        flags |= row->stack_id != previous->stack_id ? NETTRACE_ROW_STACK_ID : 0;
        flags |= row->payload_size != previous->payload_size ? NETTRACE_ROW_PAYLOAD_SIZE : 0;

        buffer_append_u8(rows, flags);
        if (flags & NETTRACE_ROW_METADATA_ID)
                buffer_append_uleb(rows, row->metadata_id);
        if (flags & NETTRACE_ROW_CAPTURE) {
                /* A block counts from zero, so its first row skips the numbers that are used. */
                buffer_append_uleb(rows, first ? writer->sequence_number : 0);
                buffer_append_uleb(rows, CAPTURE_THREAD_INDEX);
                buffer_append_uleb(rows, row->cpu);
        }
        if (flags & NETTRACE_ROW_THREAD)
                buffer_append_uleb(rows, row->thread_index);
        if (flags & NETTRACE_ROW_STACK_ID)
                buffer_append_uleb(rows, row->stack_id);
        buffer_append_uleb(rows, (uint64_t) row->timestamp_ns - (uint64_t) previous->timestamp_ns);
        if (flags & NETTRACE_ROW_PAYLOAD_SIZE)
                buffer_append_uleb(rows, row->payload_size);
        buffer_append(rows, payload.data, payload.size);

        if (first)
                writer->block_start_ns = row->timestamp_ns;
        writer->latest_ns = row->timestamp_ns;
        writer->sequence_number++;
        writer->previous = *row;
}

static int declare_all(NettraceWriter *writer, const NettraceEventType *type, const NettraceOrigin *origin,
                       RowState *row) {
        /* The capture thread takes the first index. */
        int r = interner_count(&writer->threads) > 0
                        ? 0
                        : declare_thread(writer, &(NettraceOrigin){ 0 }, &row->thread_index);
        if (r < 0)
                return r;
        r = declare_type(writer, type, &row->metadata_id);
        if (r < 0)
                return r;
        r = declare_thread(writer, origin, &row->thread_index);
        if (r < 0)
                return r;
        return declare_stack(writer, origin, &row->stack_id);
}

int nettrace_writer_add(NettraceWriter *writer, const NettraceEventType *type, const NettraceOrigin *origin,
                        Bytes payload) {
        if (payload.size > NETTRACE_MAX_PAYLOAD_BYTES)
                return -E2BIG;

        if (writer->stacks.bytes.size + writer->threads.bytes.size > MAX_DEFINITION_BYTES)
                emit_sequence_point(writer, writer->latest_ns);
        else if (nettrace_writer_pending_bytes(writer) - writer->blocks.size > BLOCK_TARGET_BYTES)
                emit_pending_rows(writer);

        RowState row = {
                .cpu = origin->cpu,
                .payload_size = (uint32_t) payload.size,
                .timestamp_ns = MAX(origin->timestamp_ns, writer->latest_ns),
        };
        int r = declare_all(writer, type, origin, &row);
        if (r < 0) {
                writer->blocks.failed = true;
                return r;
        }

        append_row(writer, &row, payload);
        writer->blocks.failed |= writer->event_rows.failed;
        return buffer_status(&writer->blocks);
}

Buffer *nettrace_writer_payload(NettraceWriter *writer) {
        buffer_clear(&writer->payload);
        return &writer->payload;
}

size_t nettrace_writer_pending_bytes(const NettraceWriter *writer) {
        return writer->blocks.size + writer->metadata_rows.size + writer->thread_rows.size +
               writer->stack_rows.size + writer->event_rows.size;
}

int nettrace_writer_flush(NettraceWriter *writer, Buffer *out) {
        emit_pending_rows(writer);
        if (writer->blocks.failed)
                return -ENOMEM;

        buffer_append(out, writer->blocks.data, writer->blocks.size);
        buffer_clear(&writer->blocks);
        return buffer_status(out);
}

int nettrace_writer_finish(NettraceWriter *writer, int64_t end_ns, Buffer *out) {
        emit_sequence_point(writer, MAX(end_ns, writer->latest_ns));
        emit_block(writer, NETTRACE_BLOCK_END, NULL);
        return nettrace_writer_flush(writer, out);
}

int nettrace_writer_new(const NettraceHeader *header, NettraceWriter **ret) {
        _cleanup_(nettrace_writer_freep) NettraceWriter *writer = calloc(1, sizeof *writer);
        if (!writer)
                return -ENOMEM;

        buffer_append_text(&writer->blocks, NETTRACE_MAGIC);
        buffer_append_u32(&writer->blocks, 0);
        buffer_append_u32(&writer->blocks, NETTRACE_MAJOR_VERSION);
        buffer_append_u32(&writer->blocks, 0);
        emit_trace_block(writer, header);
        if (writer->blocks.failed)
                return -ENOMEM;

        *ret = TAKE_PTR(writer);
        return 0;
}

void nettrace_writer_free(NettraceWriter *writer) {
        if (!writer)
                return;

        Buffer *buffers[] = { &writer->blocks,     &writer->metadata_rows, &writer->thread_rows,
                              &writer->stack_rows, &writer->event_rows,    &writer->scratch,
                              &writer->payload };
        FOREACH_ARRAY(buffer, buffers, ELEMENTSOF(buffers))
                buffer_deinit(*buffer);
        id_map_deinit(&writer->metadata_ids);
        interner_deinit(&writer->threads);
        interner_deinit(&writer->stacks);
        free(writer);
}

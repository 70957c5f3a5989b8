#include "common/nettrace/blocks.h"

#include "common/base/clock.h"

/* The year 2255. It leaves room to add spans without overflow. */
#define MAX_REALTIME_NS INT64_C(9000000000000000000)
/* What a definition costs beside its own bytes, in the allocator and in its table. */
#define DEFINITION_OVERHEAD_BYTES 64

int nettrace_check(const Cursor *cursor, const char *what, Error *error) {
        return cursor->failed ? nettrace_damage(error, cursor_offset(cursor), what) : 0;
}

void nettrace_definitions_clear(NettraceDefinitions *definitions) {
        ID_MAP_FOREACH(entry, &definitions->by_id)
                free(entry->pointer);
        id_map_deinit(&definitions->by_id);
        definitions->size_bytes = 0;
}

/* Gives zeroed room for the definition that starts at `offset`. */
int nettrace_define(NettraceDefinitions *definitions, uint64_t id, size_t size, uint64_t offset, Error *error,
                    void **ret) {
        if (id_map_get(&definitions->by_id, id))
                return nettrace_damage(error, offset, "an id is defined twice");
        definitions->size_bytes += size + DEFINITION_OVERHEAD_BYTES;
        if (definitions->size_bytes > definitions->max_bytes)
                return nettrace_damage(error, offset, "too many definitions have no sequence point");

        _cleanup_free_ void *definition = calloc(1, size);
        if (!definition || id_map_put(&definitions->by_id, id, definition) < 0)
                return -ENOMEM;
        *ret = TAKE_PTR(definition);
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

int nettrace_read_origin(Cursor *block, Error *error, NettraceSyncPoint *ret) {
        NettraceSyncPoint origin;
        if (!read_system_time(block, &origin.realtime_ns))
                return nettrace_damage(error, block->origin,
                                       "the start time is not a date from 1970 to 2255");
        origin.ticks = (int64_t) cursor_u64(block);
        origin.ticks_per_second = (int64_t) cursor_u64(block);
        origin.pointer_bytes = cursor_u32(block);
        if (origin.ticks_per_second <= 0 || (origin.pointer_bytes != 4 && origin.pointer_bytes != 8))
                return nettrace_damage(error, block->origin,
                                       "the clock rate or the pointer size is impossible");
        *ret = origin;
        return 0;
}

bool nettrace_to_realtime(const NettraceSyncPoint *origin, uint64_t ticks, int64_t *ret_ns) {
        __int128_t ns = (__int128_t) (int64_t) ticks - origin->ticks;
        if (origin->ticks_per_second != NS_PER_SEC)
                ns = ns * (__int128_t) NS_PER_SEC / origin->ticks_per_second;
        ns += origin->realtime_ns;
        if (ns < 0 || ns > MAX_REALTIME_NS)
                return false;
        *ret_ns = (int64_t) ns;
        return true;
}

int nettrace_stack_size(const Cursor *frames, uint32_t pointer_bytes, Error *error, size_t *ret_size) {
        if (frames->size % pointer_bytes != 0)
                return nettrace_damage(error, frames->origin, "a stack ends inside an address");
        *ret_size = sizeof(NettraceStack) + frames->size / pointer_bytes * sizeof(uint64_t);
        return 0;
}

void nettrace_stack_init(NettraceStack *stack, Cursor frames, uint32_t pointer_bytes) {
        *stack = (NettraceStack){ .frame_count = frames.size / pointer_bytes };
        FOREACH_ARRAY(frame, stack->frames, stack->frame_count)
                *frame = pointer_bytes == 8 ? cursor_u64(&frames) : cursor_u32(&frames);
}

int nettrace_read_stacks(Cursor *block, uint32_t pointer_bytes, NettraceDefinitions *stacks, Error *error) {
        uint64_t id = cursor_u32(block);

        for (uint32_t left = cursor_u32(block); left > 0; left--, id++) {
                Cursor frames = cursor_split(block, cursor_u32(block));
                if (frames.failed)
                        break;

                void *room;
                size_t size;
                int r = nettrace_stack_size(&frames, pointer_bytes, error, &size);
                if (r < 0)
                        return r;
                r = nettrace_define(stacks, id, size, frames.origin, error, &room);
                if (r < 0)
                        return r;
                nettrace_stack_init(room, frames, pointer_bytes);
        }
        return nettrace_check(block, "a stack overruns its block", error);
}

void nettrace_rows_begin(NettraceRows *rows, Cursor block, unsigned version) {
        *rows = (NettraceRows){ .rest = block, .has_activity_ids = version < NETTRACE_MAJOR_VERSION };

        uint16_t header_size = cursor_u16(&rows->rest);
        rows->compressed = cursor_u16(&rows->rest) & NETTRACE_EVENT_BLOCK_COMPRESSED;
        if (header_size < NETTRACE_EVENT_BLOCK_HEADER_BYTES)
                cursor_fail(&rows->rest);
        cursor_seek(&rows->rest, header_size);
}

static Cursor read_compressed_row(Cursor *rest, bool has_activity_ids, NettraceRow *row) {
        uint8_t flags = cursor_u8(rest);
        if (flags & NETTRACE_ROW_METADATA_ID)
                row->metadata_id = cursor_uleb(rest);
        if (flags & NETTRACE_ROW_CAPTURE) {
                row->sequence += (uint32_t) cursor_uleb(rest);
                row->capture_thread = cursor_uleb(rest);
                row->cpu = (uint32_t) cursor_uleb(rest);
        }
        row->sequence++;
        if (flags & NETTRACE_ROW_THREAD)
                row->thread = cursor_uleb(rest);
        if (flags & NETTRACE_ROW_STACK_ID)
                row->stack_id = cursor_uleb(rest);
        row->timestamp += cursor_uleb(rest);
        if (has_activity_ids) {
                cursor_skip(rest, flags & NETTRACE_V4_ROW_ACTIVITY ? NETTRACE_GUID_BYTES : 0);
                cursor_skip(rest, flags & NETTRACE_V4_ROW_RELATED_ACTIVITY ? NETTRACE_GUID_BYTES : 0);
        } else if (flags & NETTRACE_ROW_LABEL_LIST)
                row->label_list = cursor_uleb(rest);
        if (flags & NETTRACE_ROW_PAYLOAD_SIZE)
                row->payload_size = cursor_uleb(rest);
        row->sorted = flags & NETTRACE_ROW_SORTED;
        return cursor_split(rest, row->payload_size);
}

static Cursor read_plain_row(Cursor *rest, bool has_activity_ids, NettraceRow *row) {
        Cursor fields = cursor_split(rest, cursor_u32(rest));
        uint32_t id_and_flag = cursor_u32(&fields);
        row->metadata_id = id_and_flag & ~NETTRACE_ROW_UNSORTED_BIT;
        row->sorted = !(id_and_flag & NETTRACE_ROW_UNSORTED_BIT);
        row->sequence = cursor_u32(&fields);
        row->thread = cursor_u64(&fields);
        row->capture_thread = cursor_u64(&fields);
        row->cpu = cursor_u32(&fields);
        row->stack_id = cursor_u32(&fields);
        row->timestamp = cursor_u64(&fields);
        if (has_activity_ids)
                cursor_skip(&fields, (size_t) 2 * NETTRACE_GUID_BYTES);
        else
                row->label_list = cursor_u32(&fields);
        return cursor_split(&fields, cursor_u32(&fields));
}

Cursor nettrace_rows_next(NettraceRows *rows) {
        Cursor payload = (rows->compressed ? read_compressed_row
                                           : read_plain_row)(&rows->rest, rows->has_activity_ids, &rows->row);
        if (payload.failed)
                cursor_fail(&rows->rest);
        return payload;
}

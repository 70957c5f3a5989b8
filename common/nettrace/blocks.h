/* The parts of NetTrace that versions 4 to 6 have in common, for the readers of each. */
#pragma once

#include "common/base/id-map.h"
#include "common/nettrace/reader.h"

/* Gives damage, at the failed read, if the cursor has failed. */
int nettrace_check(const Cursor *cursor, const char *what, Error *error);

/* As version 6 has it outside payloads. */
static inline Bytes nettrace_read_string(Cursor *cursor) {
        return cursor_bytes(cursor, cursor_uleb(cursor));
}

/* How many events are missing between two sequence numbers, which wrap around. A step back is no loss. */
static inline uint32_t nettrace_sequence_gap(uint32_t last_seen, uint32_t last_written) {
        return (uint32_t) MAX((int32_t) (last_written - last_seen), 0);
}

typedef struct NettraceDefinitions {
        IdMap by_id; /* owns its values */
        size_t size_bytes, max_bytes;
} NettraceDefinitions;

void nettrace_definitions_clear(NettraceDefinitions *definitions);

/* Gives zeroed room for the definition that starts at `offset`. */
int nettrace_define(NettraceDefinitions *definitions, uint64_t id, size_t size, uint64_t offset, Error *error,
                    void **ret);

/* The room that a NettraceStack of these addresses takes, and how to fill it. */
int nettrace_stack_size(const Cursor *frames, uint32_t pointer_bytes, Error *error, size_t *ret_size);
void nettrace_stack_init(NettraceStack *stack, Cursor frames, uint32_t pointer_bytes);

int nettrace_read_stacks(Cursor *block, uint32_t pointer_bytes, NettraceDefinitions *stacks, Error *error);

/* How a Trace block opens: one moment on both clocks. */
typedef struct NettraceSyncPoint {
        int64_t realtime_ns, ticks, ticks_per_second;
        uint32_t pointer_bytes;
} NettraceSyncPoint;

int nettrace_read_origin(Cursor *block, Error *error, NettraceSyncPoint *ret);
bool nettrace_to_realtime(const NettraceSyncPoint *origin, uint64_t ticks, int64_t *ret_ns);

/* Threads are indexes in version 6, and the system's own ids before it. */
typedef struct NettraceRow {
        uint64_t metadata_id, thread, capture_thread, stack_id, label_list, timestamp, payload_size;
        uint32_t sequence, cpu;
        bool sorted;
} NettraceRow;

typedef struct NettraceRows {
        Cursor rest; /* fails on damage */
        bool compressed, has_activity_ids;
        NettraceRow row; /* the latest, from which a compressed one inherits */
} NettraceRows;

void nettrace_rows_begin(NettraceRows *rows, Cursor block, unsigned version);

/* Returns the payload. */
Cursor nettrace_rows_next(NettraceRows *rows);

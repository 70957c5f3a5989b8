/* Encodes a NetTrace v6 stream with a 1 GHz clock, in the form that TraceEvent accepts: one capture thread,
 * every row sorted. It does no I/O: the caller takes whole blocks with nettrace_writer_flush(). */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/nettrace/format.h"

/* TraceEvent cuts a payload's size to 16 bits, and takes no stack of 65528 bytes or more. */
#define NETTRACE_MAX_PAYLOAD_BYTES 65535
#define NETTRACE_MAX_FRAMES 8190

typedef struct NettraceWriter NettraceWriter;

typedef struct NettraceKeyValue {
        const char *key;
        const char *value;
} NettraceKeyValue;

typedef struct NettraceHeader {
        int64_t sync_realtime_ns; /* whole milliseconds: the format holds no more */
        int64_t sync_timestamp_ns;
        const NettraceKeyValue *keys;
        size_t key_count;
} NettraceHeader;

typedef struct NettraceField {
        const char *name;
        NettraceType type;
        NettraceType element_type; /* of an array */
} NettraceField;

/* A writer knows a type by its address, so a type must outlive the writer. */
typedef struct NettraceEventType {
        const char *provider;
        uint32_t id;
        const char *name;
        const NettraceField *fields;
        size_t field_count;
        Bytes encoded_fields; /* in place of `fields`: the list as the stream has it, from its count on */
        Bytes encoded_items;  /* the optional items, such as the version, without their size */
} NettraceEventType;

/* What every event has. */
typedef struct NettraceOrigin {
        int64_t timestamp_ns; /* one that is earlier than the last event's is moved up to it */
        uint32_t pid;
        uint32_t tid;
        const char *thread_name; /* or NULL */
        uint32_t cpu;
        const uint64_t *frames; /* leaf first */
        size_t frame_count;
} NettraceOrigin;

int nettrace_writer_new(const NettraceHeader *header, NettraceWriter **ret);
void nettrace_writer_free(NettraceWriter *writer);
DEFINE_CLEANUP(NettraceWriter *, nettrace_writer_free)

/* Declares the type, the thread and the stack if they are new. After -ENOMEM the writer is of no more use. */
int nettrace_writer_add(NettraceWriter *writer, const NettraceEventType *type, const NettraceOrigin *origin,
                        Bytes payload);

/* An empty buffer of the writer's, to build the next payload in. */
Buffer *nettrace_writer_payload(NettraceWriter *writer);

/* How much the next flush will give. */
size_t nettrace_writer_pending_bytes(const NettraceWriter *writer);

/* Appends all that was added since the last flush, as whole blocks. */
int nettrace_writer_flush(NettraceWriter *writer, Buffer *out);

/* The last flush: it adds a sequence point at `end_ns` and the end mark. */
int nettrace_writer_finish(NettraceWriter *writer, int64_t end_ns, Buffer *out);

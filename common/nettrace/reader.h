/* Decodes an untrusted NetTrace v6 stream into events, in time order. It knows the container, not what any
 * event means, and does no I/O of its own.
 *
 * Errors: -ENODATA if the stream is cut short, after all its whole events; -EBADMSG for damage;
 * -EPROTONOSUPPORT for another version. The last two set a message that follows the stream's name. */
#pragma once

#include <inttypes.h>

#include "common/base/cursor.h"
#include "common/base/error.h"
#include "common/nettrace/format.h"

typedef struct NettraceReader NettraceReader;

/* Gives the next `size` bytes, valid until the next call; fewer only at the end. */
typedef int NettraceRead(void *source, size_t size, Error *error, Bytes *ret);

/* Room for the caller to note what it made of a definition, so that it need not look it up for each event.
 * Zero at first. */
typedef struct NettraceMemo {
        uint64_t tag;
        uint32_t value;
} NettraceMemo;

typedef struct NettraceMetadata {
        char *provider;
        uint32_t id;
        char *name;
        Bytes fields; /* the field list, in the encoding of version 6 whatever the stream's; may be empty */
        uint16_t version;
        uint8_t opcode;
        NettraceMemo memo;
} NettraceMetadata;

typedef struct NettraceThread {
        uint32_t pid;
        uint32_t tid;
        uint32_t sequence; /* of the latest event that it wrote */
        NettraceMemo memo;
        char name[]; /* may be empty */
} NettraceThread;

typedef struct NettraceStack {
        NettraceMemo memo;
        size_t frame_count;
        uint64_t frames[]; /* leaf first */
} NettraceStack;

/* What it points to is the reader's, and valid until the next event is read. */
typedef struct NettraceEvent {
        int64_t realtime_ns;
        uint32_t cpu;
        uint16_t version; /* these two are the metadata's, unless a label overrides them */
        uint8_t opcode;
        NettraceMetadata *metadata;
        NettraceThread *thread;
        NettraceStack *stack; /* or NULL */
        Cursor payload;
} NettraceEvent;

/* Reads up to the end of the Trace block. `origin` is the offset of the first byte, for messages. */
int nettrace_reader_new(NettraceRead *read, void *source, uint64_t origin, Error *error,
                        NettraceReader **ret);
void nettrace_reader_free(NettraceReader *reader);
DEFINE_CLEANUP(NettraceReader *, nettrace_reader_free)

/* From now on no event has a stack. */
void nettrace_reader_skip_stacks(NettraceReader *reader);

/* A value of the Trace block, or NULL. */
const char *nettrace_reader_key(const NettraceReader *reader, const char *key);

/* The wall time of the sync point. */
int64_t nettrace_reader_start_ns(const NettraceReader *reader);

/* The wall time of the latest sequence point so far; at first, the start. */
int64_t nettrace_reader_sequence_point_ns(const NettraceReader *reader);

/* At the end: whether a sequence point came last, as in each trace that our writer has finished. */
bool nettrace_reader_ends_in_sequence_point(const NettraceReader *reader);

/* A length of time in nanoseconds; UINT64_MAX if it does not fit. */
uint64_t nettrace_reader_duration_ns(const NettraceReader *reader, uint64_t ticks);

uint32_t nettrace_reader_pointer_bytes(const NettraceReader *reader);

/* How many events the writer has dropped, as far as its sequence numbers have shown. */
uint64_t nettrace_reader_lost(const NettraceReader *reader);

/* Returns 1 with an event, or 0 at the end mark. Reads nothing beyond that. */
int nettrace_reader_next(NettraceReader *reader, Error *error, NettraceEvent *ret);

/* Sets the message for damage, and returns -EBADMSG. */
static inline int nettrace_damage(Error *error, uint64_t offset, const char *what) {
        return error_damage(error, offset, ": %s", what);
}

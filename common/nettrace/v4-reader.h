/* Decodes what the .NET runtime writes, from pieces of any size: an untrusted NetTrace stream of version 4 or
 * 5, or version 3, which is called netperf. Events come in the stream's order. In version 3 that is the order
 * of time; later it is so only within a thread.
 *
 * Errors are those of reader.h, and last for good. */
#pragma once

#include "common/nettrace/blocks.h"

typedef struct NettraceV4Reader NettraceV4Reader;

typedef struct NettraceV4Options {
        size_t max_bytes; /* for a block, and for each kind of definition */
        bool with_stacks;
        bool counts_from_one; /* so a thread that starts at a later number has lost events */
} NettraceV4Options;

/* What the Trace object tells beside the clock. */
typedef struct NettraceV4Trace {
        uint32_t version; /* 3, or 4 for versions 4 and 5, which no header tells apart */
        uint32_t pid, cpu_count, period_ns;
} NettraceV4Trace;

/* What it points to is the reader's, and valid until the next call. */
typedef struct NettraceV4Event {
        const NettraceRow *row;
        NettraceMetadata *metadata;
        NettraceStack *stack; /* or NULL; in version 3 each event has its own, with a fresh memo */
        Cursor payload;
} NettraceV4Event;

/* Whether a stream that starts so is for this reader, be it only to be refused by its version. */
bool nettrace_v4_recognises(Bytes head);

int nettrace_v4_reader_new(const NettraceV4Options *options, NettraceV4Reader **ret);
void nettrace_v4_reader_free(NettraceV4Reader *reader);
DEFINE_CLEANUP(NettraceV4Reader *, nettrace_v4_reader_free)

/* Copies the bytes. Call it at first, and after -EAGAIN. */
int nettrace_v4_reader_feed(NettraceV4Reader *reader, Bytes bytes);

/* Says that no more bytes will come. The whole events of a block that is cut short are then given, and
 * -ENODATA takes the place of -EAGAIN. */
void nettrace_v4_reader_end_input(NettraceV4Reader *reader);

/* Returns 1 with an event, 0 at the end mark, or -EAGAIN if it needs more bytes. */
int nettrace_v4_reader_next(NettraceV4Reader *reader, Error *error, NettraceV4Event *ret);

/* Set by the time of the first event. */
const NettraceSyncPoint *nettrace_v4_reader_origin(const NettraceV4Reader *reader);
const NettraceV4Trace *nettrace_v4_reader_trace(const NettraceV4Reader *reader);

/* How many bytes are used up: after the end mark, the length of the stream. */
uint64_t nettrace_v4_reader_offset(const NettraceV4Reader *reader);

/* How many have passed. No event after one is older than any before it. */
uint64_t nettrace_v4_reader_sequence_points(const NettraceV4Reader *reader);

/* How many events the writer has dropped, as far as its sequence numbers have shown. */
uint64_t nettrace_v4_reader_lost(const NettraceV4Reader *reader);

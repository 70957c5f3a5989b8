/* Decodes an untrusted NetTrace stream of version 4 or 5, which is what the .NET runtime writes, from pieces
 * of any size. Events come in the stream's order, which is that of time only within a thread.
 *
 * Errors are those of reader.h, and last for good. */
#pragma once

#include "common/nettrace/blocks.h"

typedef struct NettraceV4Reader NettraceV4Reader;

typedef struct NettraceV4Options {
        size_t max_bytes; /* for a block, and for each kind of definition */
        bool with_stacks;
} NettraceV4Options;

/* What it points to is the reader's, and valid until the next call. */
typedef struct NettraceV4Event {
        const NettraceRow *row;
        NettraceMetadata *metadata;
        NettraceStack *stack; /* or NULL */
        Cursor payload;
} NettraceV4Event;

int nettrace_v4_reader_new(const NettraceV4Options *options, NettraceV4Reader **ret);
void nettrace_v4_reader_free(NettraceV4Reader *reader);
DEFINE_CLEANUP(NettraceV4Reader *, nettrace_v4_reader_free)

/* Copies the bytes. Call it at first, and after -EAGAIN. */
int nettrace_v4_reader_feed(NettraceV4Reader *reader, Bytes bytes);

/* Returns 1 with an event, 0 at the end mark, or -EAGAIN if it needs more bytes. */
int nettrace_v4_reader_next(NettraceV4Reader *reader, Error *error, NettraceV4Event *ret);

/* Set by the time of the first event. */
const NettraceOrigin *nettrace_v4_reader_origin(const NettraceV4Reader *reader);

/* How many events the writer has dropped, as far as its sequence numbers have shown. */
uint64_t nettrace_v4_reader_lost(const NettraceV4Reader *reader);

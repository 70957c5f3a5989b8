/* Writes the events that a nettrace export's samples need, each once, with ids that are
 * unique in the whole export. It keeps what a reader of the export knows, and announces what differs. */
#pragma once

#include "common/nettrace/stack-codec.h"
#include "convert/stream/catalog.h"

typedef struct Announcer Announcer;

/* The writer, the encoder and the catalog stay the caller's. */
int announcer_new(NettraceWriter *writer, StackEncoder *encoder, const Catalog *catalog, Announcer **ret);
void announcer_free(Announcer *announcer);

/* Call before each sample. It gives the origin its addresses, which are valid until the next call. */
int announcer_prepare(Announcer *announcer, uint32_t process_id, uint32_t stack_id, NettraceOrigin *origin);

/* Call at the end, for the names that came after their samples. */
int announcer_finish(Announcer *announcer, int64_t timestamp_ns);

/* The EventHeader convention of the LinuxTracepoints and OpenTelemetry libraries: all of a provider's events
 * of one level and keyword share a tracepoint, and each brings its own name and fields. */
#pragma once

#include <limits.h>

#include "common/base/array.h"
#include "common/nettrace/writer.h"

/* What such a tracepoint is registered with. */
#define EVENT_HEADER_DECLARATION "u8 eventheader_flags; u8 version; u16 id; u16 tag; u8 opcode; u8 level"

typedef struct EventHeaderSource {
        char provider[NAME_MAX + 1];
        uint64_t keyword;
} EventHeaderSource;

/* Whether the name is PROVIDER_L<level>K<keyword>[OPTIONS]. */
bool event_header_parse_name(const char *name, EventHeaderSource *ret);

typedef struct HeaderField HeaderField;

/* Room to work in. Zeroed, it is ready. */
typedef struct EventHeaderReader {
        ARRAY(HeaderField) fields;
        Buffer name, field_list, items;
} EventHeaderReader;

void event_header_reader_deinit(EventHeaderReader *reader);

/* Appends the payload. The description points into the reader and the source. Returns -EBADMSG for an event
 * that is damaged, or does not describe itself. */
int event_header_translate(EventHeaderReader *reader, const EventHeaderSource *source, Bytes written,
                           Buffer *payload, NettraceEventType *ret_description);

/* The types of one .NET process's events, from what its stream or its tracepoints say of them. All that comes
 * in is untrusted. A zeroed table is empty; what it gives out is borrowed until its next call. */
#pragma once

#include "common/nettrace/v4-reader.h"
#include "daemon/records/event-type.h"

/* The runtime registers every tracepoint with these. */
#define DOTNET_TRACEPOINT_FIELDS "u8 version; u16 event_id; __rel_loc u8[] extension; __rel_loc u8[] payload"

typedef struct DotnetTypes {
        IdMap described, undescribed;
        size_t size_bytes;
} DotnetTypes;

void dotnet_types_deinit(DotnetTypes *types);

int dotnet_types_of_stream_event(DotnetTypes *types, const NettraceV4Event *event, EventType **ret);

typedef struct DotnetTracepointEvent {
        uint32_t id;
        Bytes description; /* empty but for the first event of a type */
        Bytes payload;
} DotnetTracepointEvent;

int dotnet_read_tracepoint_event(Bytes written, DotnetTracepointEvent *ret);

/* `index` tells the provider from the others. Returns 1 for a type that stands in until one is described. */
int dotnet_types_of_tracepoint_event(DotnetTypes *types, size_t index, const char *provider,
                                     const DotnetTracepointEvent *event, EventType **ret);

/* The type that was described after `type` had to stand in for it, or NULL. */
EventType *dotnet_types_find_described(const DotnetTypes *types, size_t index, const EventType *type);

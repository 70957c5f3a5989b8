/* One command to a .NET runtime, with its reply and its stream. Nothing here waits for the runtime: a stopped
 * one answers when it goes on. */
#pragma once

#include "common/nettrace/v4-reader.h"
#include "daemon/runtimes/source.h"

typedef struct DotnetChannel DotnetChannel;

typedef enum DotnetNews {
        DOTNET_NO_NEWS,
        DOTNET_REPLY, /* the result is the event's payload */
        DOTNET_EVENT,
        DOTNET_END, /* of the stream, at its end mark */
} DotnetNews;

typedef enum DotnetPurpose {
        DOTNET_FOR_REPLY, /* the others start a session */
        DOTNET_FOR_NAMES,
        DOTNET_FOR_EVENTS,
        DOTNET_FOR_TRACEPOINTS, /* fails with -ENODEV if user_events_data can't be opened */
} DotnetPurpose;

/* The source is dispatched whenever there may be news. Returns NULL if memory runs out. */
DotnetChannel *dotnet_channel_new(RuntimeSource *source, const Buffer *request, DotnetPurpose purpose);

/* Sees to it that the session ends, if one has begun or is about to. */
void dotnet_channel_free(DotnetChannel *channel);

/* Returns DotnetNews, or an error of dotnet-ipc.h or of the stream. After DOTNET_NO_NEWS more may be
 * waiting, so that one runtime can't take all our time. */
int dotnet_channel_next(DotnetChannel *channel, NettraceV4Event *ret);

/* After the reply. The stream goes on to its end. */
void dotnet_channel_stop_session(DotnetChannel *channel);

uint64_t dotnet_channel_lost_events(const DotnetChannel *channel);
/* After an event. */
unsigned dotnet_channel_pointer_bytes(const DotnetChannel *channel);

/* A sentence with no full stop; NULL if the process has only ended. */
const char *dotnet_explain_failure(int error);

/* For all of .NET's rows: that for names, and those for events. */
bool is_dotnet_clue(const Clue *clue);

/* Records the events of the .NET runtimes in scope, each through a session of its own. A runtime writes them
 * to tracepoints if it and the kernel can, and else to a stream, on which they come late. */
#pragma once

#include "common/base/error.h"
#include "daemon/capture/user-events/decoder.h"
#include "daemon/records/record-sink.h"
#include "daemon/settings/scope.h"

/* A runtime sends its stream every 100 ms. The rest is for a busy machine. */
#define DOTNET_STREAM_LAG_NS (300 * NS_PER_MS)

typedef struct DotnetEvents DotnetEvents;

/* `words` are as in the setting. */
int dotnet_events_new(const TextList *words, Error *error, DotnetEvents **ret);
void dotnet_events_free(DotnetEvents *events);

/* For the capture, which it must outlive. */
EventDecoder *dotnet_events_decoder(DotnetEvents *events);

/* Before the first process is met. */
void dotnet_events_set_sink(DotnetEvents *events, const RecordSink *sink);

/* After the capture is drained. Moves the streams' events from before `until_ns` to `late`. */
void dotnet_events_drain(DotnetEvents *events, int64_t until_ns, RecordQueue *late);

/* Whether the streams have given anything since. */
bool dotnet_events_are_waiting(const DotnetEvents *events);

/* Whether a runtime has yet to answer; and whether one may still send events from a moment ago. */
bool dotnet_events_are_starting(const DotnetEvents *events);
bool dotnet_events_have_streams(const DotnetEvents *events);

/* While there are streams: they have given their events from before this time. */
int64_t dotnet_events_complete_ns(DotnetEvents *events, int64_t now_ns);

/* Has each runtime send what it holds and end its stream. No session begins after this. */
void dotnet_events_end_streams(DotnetEvents *events);

/* Why a process's events are not being recorded, or NULL. Valid until the next call. */
const char *dotnet_events_note(DotnetEvents *events);

/* The .NET runtime's diagnostics socket. A connection carries one command, its reply, and then the stream of
 * the EventPipe session that the command began, if any. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "daemon/runtimes/target.h"
#include "daemon/settings/dotnet-providers.h"

/* Sends the request through the relay, and returns the socket for relay_receive(). -EXDEV if another process
 * listens there. It never waits for the runtime, but may for the socket's file system. `passed_fd`, unless it
 * is -1, follows the request. */
int dotnet_socket_send(const Target *target, const Buffer *request, int passed_fd);

typedef enum DotnetSession {
        DOTNET_SESSION_LOADS,   /* what is loaded and unloaded from now on */
        DOTNET_SESSION_RUNDOWN, /* all that is loaded, once it is stopped */
} DotnetSession;

/* Each version of the command that starts a session came with a newer runtime. */
#define DOTNET_NEWEST_START_VERSION 5
#define DOTNET_10_START_VERSION 5

void dotnet_request_start(Buffer *request, DotnetSession session, unsigned version);
void dotnet_request_events(Buffer *request, const DotnetProviders *providers, unsigned version,
                           bool with_stacks);
/* Each provider writes to its own tracepoint. A descriptor of user_events_data must follow. */
void dotnet_request_tracepoints(Buffer *request, const DotnetProviders *providers, const char *const *names);
void dotnet_request_stop(Buffer *request, uint64_t session_id);
void dotnet_request_process_info(Buffer *request);

/* Takes a reply from the input. Returns -EAGAIN if it is not whole, -EOPNOTSUPP if the runtime does not know
 * the command, -EREMOTEIO if it refuses, or -EBADMSG. */
int dotnet_read_reply(Cursor *input, Cursor *ret_result);

/* From the result of the process-info command. The caller frees it; NULL if there is none. */
char *dotnet_read_entry_assembly(Cursor *result);

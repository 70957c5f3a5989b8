/* The daemon keeps no connection to an app, which would wait for it whenever it is stopped. It hands each to
 * nettraced-relay, which is started when it is needed and belongs to the whole process. */
#pragma once

#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "relay/protocol.h"

/* The relay can't be started. */
#define RELAY_IS_MISSING (-ENOPKG)
/* The relay has ended the session, or has died, since the daemon or it did not keep running. */
#define RELAY_HAS_CUT (-ENOBUFS)

/* The app has stopped ignoring SIGPIPE. The connection is still open, for its session to be stopped. */
#define RELAY_FEARS_SIGPIPE (-ENOTRECOVERABLE)

/* The most that it keeps for a daemon that is behind, from the next connection on. */
void relay_limit_backlog(size_t max_bytes);

typedef struct RelayUse {
        int64_t cpu_ns; /* of all relays so far */
        pid_t pid;      /* of the latest, or 0 */
} RelayUse;

/* Never waits. For one thread only. */
RelayUse relay_measure(void);

/* Before connecting, since the app serves nobody else until the request has come. Any thread may call it. */
int relay_start(void);

/* Takes the connection. Returns the socket that stands for it. `passed_fd`, unless it is -1, follows the
 * request. Any thread may call it. */
int relay_send(int connection_fd, const Buffer *request, int passed_fd);

/* Never waits. `ret` lies in `room`, and is empty once the app has closed the connection. */
int relay_receive(int fd, uint8_t room[RELAY_MESSAGE_BYTES], Bytes *ret);

/* Whether the connection is still open, so that its session's id can't be another's by now. */
bool relay_is_connected(int fd);

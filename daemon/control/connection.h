/* The serving end of one Varlink connection. It never blocks, and reads no further call until the last one is
 * answered and the answer is sent, so a client can make it hold only so much. */
#pragma once

#include <systemd/sd-event.h>

#include "common/varlink/channel.h"
#include "daemon/store/store.h"

typedef struct Connection Connection;

typedef struct ConnectionHandlers {
        /* Must lead to one reply, now or later. It may take the call's descriptors. */
        void (*on_call)(Connection *connection, const char *method, VarlinkMessage *call, void *userdata);
        /* The peer has gone or has broken the protocol. The owner frees the connection. */
        void (*on_close)(Connection *connection, void *userdata);
        size_t max_call_bytes;
} ConnectionHandlers;

/* Takes `fd`, even on failure. */
int connection_new(sd_event *event, int fd, const ConnectionHandlers *handlers, void *userdata,
                   Connection **ret);
void connection_free(Connection *connection);

/* For a peer without rights: it gets few turns, and its descriptors are not taken. */
void connection_restrict(Connection *connection);

/* These only queue, and call no handler. `parameters` is taken; NULL means that memory ran out. `error` is a
 * full name or NULL. A copy of `fd` goes along unless it is negative. */
void connection_reply_full(Connection *connection, const char *error, cJSON *parameters, int fd);
void connection_reply(Connection *connection, cJSON *parameters);
/* Takes the reading too, which has its descriptor. Even to close a copy of that could wait for the disk. */
void connection_reply_with_chunk(Connection *connection, cJSON *parameters, ChunkReading *reading);

/* An error with a message, and one more field if `key` is not NULL. */
void connection_fail(Connection *connection, const char *error, const char *key, const char *value,
                     const char *format, ...) _printf_(5, 6);

/* The methods of the control socket, and who may call each. */
#pragma once

#include "common/varlink/names.h"
#include "daemon/control/export.h"
#include "daemon/control/followers.h"
#include "daemon/control/peer.h"

/* One connected caller. The server owns it. */
typedef struct Client {
        struct Server *server;
        Connection *connection;
        Peer peer;
        /* What it is waiting for, if anything. */
        Export *export;
        int64_t status_flush_mark;
} Client;

typedef struct Call {
        sd_event *event;
        Recorder *recorder;
        Client *client;
        const char *method;
        VarlinkMessage *message;
} Call;

#define refuse_parameter(call, name, ...)                                                               \
        connection_fail((call)->client->connection, VARLINK_ERROR_INVALID_PARAMETER, "parameter", name, \
                        __VA_ARGS__)
#define refuse(call, error, ...) connection_fail((call)->client->connection, error, NULL, NULL, __VA_ARGS__)

/* Replies to the call, or leaves the client waiting. */
void methods_dispatch(const Call *call);

/* To be called whenever a flush may have ended. */
void methods_resume(const Recorder *recorder, Client *client);

/* The methods of the control socket, and who may call each. */
#pragma once

#include "common/varlink/names.h"
#include "daemon/control/export.h"
#include "daemon/control/followers.h"
#include "daemon/control/peer.h"

typedef struct Client Client;

/* A reply that waits for the store. It comes all the same if the disk hangs. */
typedef struct Awaited {
        void (*answer)(Recorder *recorder, Client *client); /* NULL for none */
        StoreProgress progress;
        int64_t patience_ns;
        int64_t flush_mark;    /* that it waits for first; or 0 */
        ChunkReading *reading; /* that it waits for in place of the progress; or NULL */
        cJSON *reply;          /* what is ready of it; or NULL */
        int64_t since_ns;
} Awaited;

void awaited_deinit(Awaited *awaited);

/* One connected caller. The server owns it. */
struct Client {
        struct Server *server;
        Connection *connection;
        Peer peer;
        /* What it is waiting for, if anything. */
        Export *export;
        Awaited awaited;
};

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

/* Leaves the client waiting. It takes what `awaited` points to. */
void methods_await(const Call *call, Awaited awaited);

/* To be called whenever a flush or a job of the store may have ended, and now and then while a client waits.
 */
void methods_resume(Recorder *recorder, Client *client);

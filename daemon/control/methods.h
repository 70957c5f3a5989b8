/* The methods of the control socket, and who may call each. */
#pragma once

#include "daemon/control/export.h"
#include "daemon/control/peer.h"

/* One connected caller. The server owns it. */
typedef struct Client {
        struct Server *server;
        Connection *connection;
        Peer peer;
        Export *export; /* the one that it is waiting for */
} Client;

typedef struct Call {
        sd_event *event;
        Recorder *recorder;
        size_t running_exports; /* of those with the same right, so that readers cannot shut out root */
        Client *client;
        const char *method;
        VarlinkMessage *message;
} Call;

/* Replies to the call, or starts the client's export, which will. */
void methods_dispatch(const Call *call);

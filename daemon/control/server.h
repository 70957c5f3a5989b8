/* Accepts clients on the control socket, within each user's quota. */
#pragma once

#include "daemon/control/followers.h"
#include "daemon/recorder/recorder.h"

typedef struct Server Server;

/* The socket and the recorder must outlive the server. */
int server_new(sd_event *event, int listen_fd, Recorder *recorder, Server **ret);
void server_free(Server *server);
DEFINE_CLEANUP(Server *, server_free)

/* Says that an export has come, gone or stalled. The next ones start in a later turn of the loop. */
void server_advance_exports(Server *server);

Followers *server_followers(Server *server);

/* The listening socket: the one that systemd passes, or one of our own. */
#pragma once

#include "common/base/error.h"

typedef struct Listener {
        int fd;
        char *own_path; /* removed at the end; NULL for systemd's socket */
} Listener;

/* Leaves the listener safe to close, whatever the result. */
int listener_open(const char *path, Error *error, Listener *listener);
void listener_close(Listener *listener);

/* Carries one app's stream to the daemon, and keeps what the daemon has not taken yet. Nothing here waits. */
#pragma once

#include "opener/datagram.h"

typedef struct Link Link;

/* Zeroed but for the epoll descriptor, whose events then point to links. */
typedef struct Links {
        int epoll_fd;
        Link *first;
        size_t count;
        size_t backlog_bytes, max_backlog_bytes;
        size_t taken_bytes; /* by the daemon, since the last tick */
} Links;

/* Takes the app's connection and the daemon's socket. */
void links_add(Links *links, DatagramFds fds);

/* Frees a link that is done. */
void link_serve(Link *link);

/* Once a second. Cuts the links whose apps would wait for the daemon. */
void links_tick(Links *links);

/* Has babeltrace2 read CTF traces and merge them by time. */
#pragma once

#include "common/base/error.h"

typedef struct Reading {
        const uint32_t *traces; /* each is the folder of that number in the working directory */
        size_t count;
        uint32_t traces_without_metadata;
        bool only_checks; /* and sends nothing */
} Reading;

/* Sends the types and events, and then the end, to the socket. With -EBADMSG, the message is only the reason.
 * For a process that exits afterwards: what babeltrace2 holds is not freed. */
int graph_read(const Reading *reading, Error *error);

/* Who is at the other end of a socket, as the kernel tells it, and what they may do. */
#pragma once

#include "common/base/macro.h"

#define READ_GROUP "nettraced"
#define CONTROL_GROUP "nettraced-admin"

/* Each includes those before it. */
typedef enum Right {
        RIGHT_NONE,
        RIGHT_READ,
        RIGHT_CONTROL,
} Right;

typedef struct Peer {
        uid_t uid;
        Right right;
} Peer;

int peer_identify(int socket_fd, Peer *ret);

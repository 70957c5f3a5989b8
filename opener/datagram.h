/* Messages of a fixed size, with descriptors, between the daemon and the opener. */
#pragma once

#include <sys/un.h>

#include "common/base/macro.h"

/* -1 for none; only the last ones may be missing. */
typedef struct DatagramFds {
        int first, second;
} DatagramFds;

#define NO_DATAGRAM_FDS ((DatagramFds){ .first = -1, .second = -1 })

void datagram_fds_close(DatagramFds *fds);

/* Never waits. `to` is NULL on a connected socket. */
int datagram_send(int fd, const struct sockaddr_un *to, const void *data, size_t size, DatagramFds fds);

/* Never waits. -ECONNRESET at the end, -EPROTO for another size, and -EMFILE if descriptors were lost. Those
 * that came are the caller's in each case. */
int datagram_receive(int fd, void *data, size_t size, DatagramFds *fds);

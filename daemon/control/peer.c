#include "daemon/control/peer.h"

#include <grp.h>
#include <sys/socket.h>

#include "common/base/array.h"

typedef ARRAY(gid_t) GroupList;

static int read_groups(int socket_fd, gid_t primary, GroupList *groups) {
        socklen_t size = 0;
        if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE)
                return negative_errno();
        if (ARRAY_RESERVE(groups, size / sizeof(gid_t) + 1) < 0)
                return -ENOMEM;
        if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, groups->items, &size) < 0)
                return negative_errno();

        groups->count = size / sizeof(gid_t);
        return ARRAY_APPEND(groups, primary);
}

/* Looked up each time, so that the groups can be made while the daemon runs. */
static bool is_member(const GroupList *groups, const char *name) {
        const struct group *group = getgrnam(name);

        ARRAY_FOREACH(gid, groups)
                if (group && *gid == group->gr_gid)
                        return true;
        return false;
}

int peer_identify(int socket_fd, Peer *ret) {
        struct ucred credentials;
        socklen_t size = sizeof credentials;
        if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
                return negative_errno();

        if (credentials.uid == 0 || credentials.uid == geteuid()) {
                *ret = (Peer){ .uid = credentials.uid, .right = RIGHT_CONTROL };
                return 0;
        }

        GroupList groups = { 0 };
        int r = read_groups(socket_fd, credentials.gid, &groups);
        if (r >= 0)
                *ret = (Peer){ .uid = credentials.uid,
                               .right = is_member(&groups, CONTROL_GROUP) ? RIGHT_CONTROL
                                        : is_member(&groups, READ_GROUP)  ? RIGHT_READ
                                                                          : RIGHT_NONE };
        free(groups.items);
        return r;
}

#include "opener/datagram.h"

#include <sys/socket.h>

typedef union Control {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(DatagramFds))];
} Control;

void datagram_fds_close(DatagramFds *fds) {
        closep(&fds->first);
        closep(&fds->second);
}

int datagram_send(int fd, const struct sockaddr_un *to, const void *data, size_t size, DatagramFds fds) {
        size_t fd_bytes = fds.first < 0 ? 0 : fds.second < 0 ? sizeof fds.first : sizeof fds;
        Control control = { .room = { 0 } };
        struct msghdr message = { .msg_name = (void *) to,
                                  .msg_namelen = to ? sizeof *to : 0,
                                  .msg_iov = &(struct iovec){ .iov_base = (void *) data, .iov_len = size },
                                  .msg_iovlen = 1,
                                  .msg_control = &control,
                                  .msg_controllen = fd_bytes > 0 ? CMSG_SPACE(fd_bytes) : 0 };

        control.header.cmsg_len = CMSG_LEN(fd_bytes);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fds, fd_bytes);
        return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? negative_errno() : 0;
}

int datagram_receive(int fd, void *data, size_t size, DatagramFds *fds) {
        Control control;
        struct msghdr message = { .msg_iov = &(struct iovec){ .iov_base = data, .iov_len = size },
                                  .msg_iovlen = 1,
                                  .msg_control = &control,
                                  .msg_controllen = CMSG_LEN(sizeof *fds) };

        ssize_t got = recvmsg(fd, &message, MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC);
        if (got < 0)
                return negative_errno();

        const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
                memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
        if ((size_t) got != size)
                return got == 0 ? -ECONNRESET : -EPROTO;
        return message.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
}

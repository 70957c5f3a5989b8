#include "opener/serve.h"

#include <poll.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include "opener/datagram.h"
#include "opener/request.h"

/* More than the daemon has threads that ask. */
#define MAX_CHILDREN 32
/* The daemon has given up by then. */
#define CHILD_SECONDS 10
#define REAP_INTERVAL_MS 200
#define PINGS_PER_WATCHDOG_PERIOD 3

/* Takes the descriptor. A daemon that has stopped waiting is no error. */
static void reply(int reply_fd, int result) {
        _cleanup_close_ int fd = result;
        (void) datagram_send(reply_fd, NULL, &(int32_t){ MIN(fd, 0) }, sizeof(int32_t),
                             (DatagramFds){ .first = fd, .second = -1 });
}

/* A traced process chooses its file systems, and one that hangs must hold up no other request. */
static void reply_from_child(int socket_fd, const OpenerRequest *request, DatagramFds fds,
                             unsigned *child_count) {
        pid_t pid = *child_count < MAX_CHILDREN ? fork() : -1;

        if (pid == 0) {
                close(socket_fd);
                alarm(CHILD_SECONDS);
                reply(fds.first, opener_request_perform(request, fds.second));
                _exit(EXIT_SUCCESS);
        }
        if (pid > 0)
                (*child_count)++;
        else
                reply(fds.first, -EAGAIN);
}

static void answer(int socket_fd, unsigned *child_count) {
        _cleanup_(datagram_fds_close) DatagramFds fds = NO_DATAGRAM_FDS;
        OpenerRequest request;

        int r = datagram_receive(socket_fd, &request, sizeof request, &fds);
        if (fds.first < 0)
                return;
        if (r < 0)
                reply(fds.first, r);
        else if (opener_request_may_hang(&request))
                reply_from_child(socket_fd, &request, fds, child_count);
        else
                reply(fds.first, opener_request_perform(&request, fds.second));
}

int opener_serve(int socket_fd) {
        uint64_t watchdog_us;
        int timeout_ms = sd_watchdog_enabled(false, &watchdog_us) > 0
                                 ? (int) MIN(watchdog_us / 1000 / PINGS_PER_WATCHDOG_PERIOD, INT32_MAX)
                                 : -1;
        unsigned child_count = 0;

        (void) sd_notify(false, "READY=1");
        for (;;) {
                struct pollfd socket = { .fd = socket_fd, .events = POLLIN };
                if (poll(&socket, 1, child_count > 0 ? REAP_INTERVAL_MS : timeout_ms) < 0 && errno != EINTR)
                        return negative_errno();
                if (socket.revents & (POLLHUP | POLLERR | POLLNVAL))
                        return 0;

                while (child_count > 0 && waitpid(-1, NULL, WNOHANG) > 0)
                        child_count--;
                if (socket.revents)
                        answer(socket_fd, &child_count);
                if (timeout_ms >= 0)
                        (void) sd_notify(false, "WATCHDOG=1");
        }
}

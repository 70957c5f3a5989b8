#include "daemon/opener/client.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "common/base/log.h"
#include "common/varlink/client.h"
#include "opener/datagram.h"

/* Enough for systemd to start it anew on a busy host, and far less than the watchdog allows. */
#define PATIENCE_MS 5000

static struct {
        int fd;
        struct sockaddr_un address;
        pthread_mutex_t mutex;
        int overdue_fd; /* where the reply would come to a request that we gave up on */
} opener = { .fd = -1, .mutex = PTHREAD_MUTEX_INITIALIZER, .overdue_fd = -1 };

int opener_use(int socket_fd, const char *path) {
        opener.fd = socket_fd;
        return path ? varlink_socket_address(path, &opener.address) : 0;
}

static bool await_reply(int reply_fd, int timeout_ms) {
        return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = reply_fd, .events = POLLIN }, 1, timeout_ms)) >
               0;
}

/* So a hang costs one wait, however many requests follow. */
static bool is_stuck(void) {
        pthread_mutex_lock(&opener.mutex);
        if (opener.overdue_fd >= 0 && await_reply(opener.overdue_fd, 0))
                closep(&opener.overdue_fd);
        bool stuck = opener.overdue_fd >= 0;
        pthread_mutex_unlock(&opener.mutex);
        return stuck;
}

static void note_stuck(int *reply_fd) {
        pthread_mutex_lock(&opener.mutex);
        if (opener.overdue_fd < 0)
                opener.overdue_fd = TAKE_FD(*reply_fd);
        pthread_mutex_unlock(&opener.mutex);
}

static int report_silence(void) {
        log_with_fields(LOG_WARNING, LOG_EVENT("opener-silent"), OPENER_SILENCE_TEXT);
        return OPENER_IS_SILENT;
}

/* Each request has a socket of its own for the reply, so threads need no turns, and no reply goes astray. */
static int ask(const OpenerRequest *request, int passed_fd) {
        int pair[2];
        if (is_stuck())
                return OPENER_IS_SILENT;
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
                return negative_errno();

        _cleanup_close_ int reply_fd = pair[0];
        int r = datagram_send(opener.fd, opener.address.sun_family ? &opener.address : NULL, request,
                              sizeof *request, (DatagramFds){ .first = pair[1], .second = passed_fd });
        close(pair[1]);
        if (r < 0)
                return report_silence();
        if (!await_reply(reply_fd, PATIENCE_MS)) {
                /* That may be one process's file system, and says nothing of the opener. */
                if (opener_request_may_hang(request))
                        return -ETIMEDOUT;
                note_stuck(&reply_fd);
                return report_silence();
        }

        _cleanup_(datagram_fds_close) DatagramFds fds = NO_DATAGRAM_FDS;
        int32_t result;
        r = datagram_receive(reply_fd, &result, sizeof result, &fds);
        if (r < 0)
                return r == -EMFILE ? r : report_silence();
        return result < 0 ? result : TAKE_FD(fds.first);
}

int opener_open(const OpenerRequest *request, int passed_fd) {
        int r = opener_request_perform(request, passed_fd);
        return (r == -EACCES || r == -EPERM) && opener.fd >= 0 ? ask(request, passed_fd) : r;
}

#include "relay/client.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/programs.h"
#include "opener/datagram.h"

/* Only a relay that is stopped as it starts takes so long. */
#define START_PATIENCE_MS 10000

static struct {
        pthread_mutex_t mutex;
        pid_t pid;
        int fd;
        int64_t ended_cpu_ns;
        _Atomic size_t max_backlog_bytes;
        RelayUse measured;
} relay = { .mutex = PTHREAD_MUTEX_INITIALIZER, .fd = -1 };

bool relay_is_connected(int fd) {
        return fd >= 0 && poll(&(struct pollfd){ .fd = fd }, 1, 0) == 0;
}

void relay_limit_backlog(size_t max_bytes) {
        relay.max_backlog_bytes = max_bytes;
}

/* A process keeps its clock until it is waited for. */
static int64_t total_cpu_ns(void) {
        struct timespec used;
        clockid_t clock;

        if (relay.pid <= 0 || clock_getcpuclockid(relay.pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
                return relay.ended_cpu_ns;
        return relay.ended_cpu_ns + used.tv_sec * NS_PER_SEC + used.tv_nsec;
}

RelayUse relay_measure(void) {
        if (pthread_mutex_trylock(&relay.mutex) == 0) {
                relay.measured = (RelayUse){ .cpu_ns = total_cpu_ns(), .pid = relay.pid };
                pthread_mutex_unlock(&relay.mutex);
        }
        return relay.measured;
}

static int start(Error *error) {
        closep(&relay.fd);
        relay.ended_cpu_ns = total_cpu_ns();
        if (relay.pid > 0 && kill(relay.pid, SIGKILL) >= 0)
                (void) TEMP_FAILURE_RETRY(waitpid(relay.pid, NULL, 0));
        relay.pid = 0;

        _cleanup_close_ int fd = start_helper(RELAY_NAME, error, &relay.pid);
        if (fd < 0)
                return fd;
        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, START_PATIENCE_MS)) <=
                    0 ||
            recv(fd, &(char){ 0 }, 1, MSG_DONTWAIT) <= 0)
                return error_set(error, -ECHILD, RELAY_NAME " did not start, so .NET apps are left alone.");
        relay.fd = TAKE_FD(fd);
        return 0;
}

int relay_start(void) {
        Error error = { 0 };

        pthread_mutex_lock(&relay.mutex);
        int r = relay_is_connected(relay.fd) ? 0 : start(&error);
        pthread_mutex_unlock(&relay.mutex);
        if (r < 0)
                log_warning("%s", error_text(&error, r));
        return r < 0 ? RELAY_IS_MISSING : 0;
}

/* Closes both. */
static int hand_over(DatagramFds fds) {
        const size_t max_backlog_bytes = relay.max_backlog_bytes;

        pthread_mutex_lock(&relay.mutex);
        int r = datagram_send(relay.fd, NULL, &max_backlog_bytes, sizeof max_backlog_bytes, fds);
        datagram_fds_close(&fds);
        pthread_mutex_unlock(&relay.mutex);
        return r;
}

int relay_send(int connection_fd, const Buffer *request, int passed_fd) {
        _cleanup_close_ int app_fd = connection_fd;
        int pair[2];
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
                return negative_errno();

        /* In this order, so that no session begins while the daemon has its connection. */
        _cleanup_close_ int fd = pair[0];
        if (hand_over((DatagramFds){ .first = TAKE_FD(app_fd), .second = pair[1] }) < 0 ||
            datagram_send(fd, NULL, request->data, request->size,
                          (DatagramFds){ .first = passed_fd, .second = -1 }) < 0)
                return -EIO;
        return TAKE_FD(fd);
}

int relay_receive(int fd, uint8_t room[RELAY_MESSAGE_BYTES], Bytes *ret) {
        ssize_t size = recv(fd, room, RELAY_MESSAGE_BYTES, MSG_DONTWAIT);
        if (size <= 0)
                return size < 0 && errno == EAGAIN ? -EAGAIN : RELAY_HAS_CUT;
        if (room[0] == RELAY_SIGPIPE_NOTICE)
                return RELAY_FEARS_SIGPIPE;

        *ret = (Bytes){ room + 1, (size_t) size - 1 };
        return 0;
}

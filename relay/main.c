/* nettraced-relay: the only holder of the connections to .NET apps.
 *
 * A runtime sends its events with blocking calls, and waits for them before it exits. So whoever holds the
 * other end must read it or close it, also when stopped or frozen. The kernel does the closing: a timer kills
 * this process unless it keeps running. */
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "build-config.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/programs.h"
#include "opener/capabilities.h"
#include "relay/link.h"
#include "relay/protocol.h"

#define EXIT_USAGE 2
#define PURPOSE                                                                                       \
        "This program reads .NET apps' streams for nettraced, so that no app ever waits for it.\nIt " \
        "is not run by hand."
#define TICK_NS NS_PER_SEC
#define FATAL_PAUSE_SECONDS 3

static void accept_link(Links *links, int *control_fd) {
        _cleanup_(datagram_fds_close) DatagramFds fds = NO_DATAGRAM_FDS;

        int r = datagram_receive(*control_fd, &links->max_backlog_bytes, sizeof links->max_backlog_bytes,
                                 &fds);
        if (r >= 0 && fds.second >= 0)
                links_add(links, TAKE_GENERIC(fds, NO_DATAGRAM_FDS));
        else if (r == -ECONNRESET)
                closep(control_fd);
}

static int put_off_death(timer_t timer) {
        return timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_sec = FATAL_PAUSE_SECONDS }, NULL);
}

/* Until the daemon is gone, and so is the last link. */
static int serve(int control_fd) {
        Links links = { .epoll_fd = epoll_create1(EPOLL_CLOEXEC) };
        struct sigevent death = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
        struct epoll_event event = { .events = EPOLLIN };
        timer_t timer;

        if (links.epoll_fd < 0 || epoll_ctl(links.epoll_fd, EPOLL_CTL_ADD, control_fd, &event) < 0 ||
            timer_create(CLOCK_MONOTONIC, &death, &timer) < 0 || put_off_death(timer) < 0 ||
            datagram_send(control_fd, NULL, "", 1, NO_DATAGRAM_FDS) < 0)
                return negative_errno();

        for (int64_t tick_ns = 0; control_fd >= 0 || links.first;) {
                int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
                if (now_ns >= tick_ns) {
                        tick_ns = now_ns + TICK_NS;
                        (void) put_off_death(timer);
                        links_tick(&links);
                }

                /* One at a time, since serving a link may free it. */
                if (epoll_wait(links.epoll_fd, &event, 1, (int) ((tick_ns - now_ns) / NS_PER_MS) + 1) <= 0)
                        continue;
                if (event.data.ptr)
                        link_serve(event.data.ptr);
                else
                        accept_link(&links, &control_fd);
        }
        return 0;
}

int main(int argc, char **argv) {
        struct stat status;

        if (argc == 2 && (streq(argv[1], "--help") || streq(argv[1], "--version")))
                return puts(streq(argv[1], "--help") ? PURPOSE : RELAY_NAME " " PROJECT_VERSION) < 0;
        if (argc > 1 || fstat(HELPER_SOCKET_FD, &status) < 0 || !S_ISSOCK(status.st_mode)) {
                log_error(PURPOSE);
                return EXIT_USAGE;
        }

        /* systemd sends it to the daemon too, which then still has sessions to end. */
        (void) signal(SIGTERM, SIG_IGN);
        /* The one that is kept shows an app's status where /proc hides other users' processes. */
        int r = capabilities_drop(~CAPABILITY(CAP_SYS_PTRACE));
        if (r >= 0)
                r = serve(HELPER_SOCKET_FD);
        if (r < 0)
                log_error("cannot serve nettraced: %s.", strerror(-r));
        return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
